//! Runs steps in tests, over a store in a temporary folder.

mod gang;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use millrace_artifacts::Folder;
use millrace_contract::{
    Blobs, Checkpoint, Context, Digest, Failure, Grants, Implementation, Input, Invocation, Level,
    Output, Progress, StepRunner,
};
use millrace_table::{Table, arrays};
use serde_json::Value;
use tempfile::TempDir;

use crate::Builtins;

/// Its compile cache lies beside the test binary, so that the tests compile each plugin once
/// between them.
pub(crate) static BUILTINS: LazyLock<Builtins> = LazyLock::new(|| {
    Builtins::new(
        std::env::current_exe()
            .unwrap()
            .with_file_name("compiled-plugins"),
    )
});

pub(crate) struct Bench {
    pub context: Arc<TestContext>,
}

pub(crate) struct TestContext {
    folder: TempDir,
    blobs: Arc<dyn Blobs>,
    threads: AtomicUsize,
    logs: Mutex<Vec<String>>,
    pub checkpoint: Mutex<Option<Checkpoint>>,
    pub checkpoint_due: AtomicBool,
    /// Every checkpoint so far, the oldest first.
    pub saved: Mutex<Vec<Checkpoint>>,
    pub gpus: Mutex<Option<Vec<String>>>,
    workers: AtomicUsize,
    /// By rank, the objects that it read in the latest gang.
    pub reads: Mutex<Vec<BTreeSet<Digest>>>,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let context = TestContext {
            blobs: Arc::new(Folder::open(&folder.path().join("store")).unwrap()),
            folder,
            threads: 2.into(),
            logs: Mutex::default(),
            checkpoint: Mutex::default(),
            checkpoint_due: false.into(),
            saved: Mutex::default(),
            gpus: Mutex::default(),
            workers: 1.into(),
            reads: Mutex::default(),
        };
        Self {
            context: Arc::new(context),
        }
    }

    /// Holds for every later step.
    pub(crate) fn with_threads(&self, threads: usize) -> &Self {
        self.context.threads.store(threads, Ordering::Relaxed);
        self
    }

    /// Holds for every later step, so set it back before one that does not spread.
    pub(crate) fn with_workers(&self, workers: usize) -> &Self {
        self.context.workers.store(workers, Ordering::Relaxed);
        self
    }

    pub(crate) fn blobs(&self) -> &Arc<dyn Blobs> {
        &self.context.blobs
    }

    /// Where a step's relative path leads.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.context.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Reads `text` with the given options of `read`.
    pub(crate) fn csv(&self, text: &str, mut options: Value) -> Output {
        self.write("data.csv", text);
        options["path"] = "data.csv".into();
        self.run("read", options, &[]).unwrap()
    }

    pub(crate) fn run(
        &self,
        step: &str,
        options: Value,
        inputs: &[(&str, &Output)],
    ) -> Result<Output, Failure> {
        self.invoke(&invocation(
            Implementation::Builtin(step.to_owned()),
            options,
            inputs,
        ))
    }

    pub(crate) fn invoke(&self, invocation: &Invocation) -> Result<Output, Failure> {
        match self.context.workers.load(Ordering::Relaxed) {
            1 => attempt(invocation, self.context.clone()),
            workers => gang::invoke(&self.context, invocation, workers),
        }
    }

    pub(crate) fn table(&self, output: &Output) -> Table {
        Table::open(self.blobs(), output.artifact.as_ref().unwrap().digest).unwrap()
    }

    /// Every value of one column.
    pub(crate) fn values(&self, output: &Output, column: &str) -> Vec<Value> {
        let table = self.table(output);
        let column = table.schema().require(column).unwrap();
        let blocks = (0..table.blocks()).map(|block| table.read_column(block, column).unwrap());
        blocks
            .flat_map(|column| (0..column.len()).map(move |row| arrays::json(&column, row)))
            .collect()
    }
}

fn attempt(invocation: &Invocation, context: Arc<dyn Context>) -> Result<Output, Failure> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(context.threads())
        .build()
        .unwrap();
    pool.install(|| BUILTINS.run(invocation, &context))
}

pub(crate) fn invocation(
    implementation: Implementation,
    options: Value,
    inputs: &[(&str, &Output)],
) -> Invocation {
    let input =
        |&(port, output): &(&str, &Output)| (port.to_owned(), Input::One(Arc::new(output.clone())));
    Invocation {
        runs_command: implementation == Implementation::Builtin("exec".to_owned()),
        runs_python: false,
        implementation,
        options: options.as_object().unwrap().clone(),
        inputs: inputs.iter().map(input).collect(),
        grants: Grants::default(),
    }
}

impl TestContext {
    pub(crate) fn logs(&self) -> Vec<String> {
        self.logs.lock().unwrap().clone()
    }
}

impl Context for TestContext {
    fn blobs(&self) -> &Arc<dyn Blobs> {
        &self.blobs
    }

    fn threads(&self) -> usize {
        self.threads.load(Ordering::Relaxed)
    }

    fn memory_limit(&self) -> Option<u64> {
        None
    }

    fn log(&self, _: Level, message: &str) {
        self.logs.lock().unwrap().push(message.to_owned());
    }

    fn progress(&self, _: Progress) {}

    fn load_checkpoint(&self) -> Result<Option<Checkpoint>, Failure> {
        Ok(self.checkpoint.lock().unwrap().clone())
    }

    fn checkpoint_due(&self) -> bool {
        self.checkpoint_due.load(Ordering::Relaxed)
    }

    fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        *self.checkpoint.lock().unwrap() = Some(checkpoint.clone());
        self.saved.lock().unwrap().push(checkpoint.clone());
        Ok(())
    }

    fn input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        let found = glob::glob(self.folder.path().join(path).to_str().unwrap())
            .unwrap()
            .flatten();
        let named = |path: PathBuf| {
            (
                path.strip_prefix(&self.folder)
                    .unwrap()
                    .display()
                    .to_string(),
                path,
            )
        };
        let files: Vec<_> = found.map(named).collect();
        if files.is_empty() {
            Err(Failure::bad_input(format!("no file matches `{path}`")))
        } else {
            Ok(files)
        }
    }

    fn output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        let temporary = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        write(temporary.path())?;
        temporary.persist(self.folder.path().join(path)).unwrap();
        Ok(None)
    }

    fn resolve(&self, folder: &str) -> Result<PathBuf, Failure> {
        Ok(self.folder.path().join(folder))
    }

    fn scratch(&self) -> Result<PathBuf, Failure> {
        Ok(tempfile::tempdir_in(&self.folder).unwrap().keep())
    }

    fn gpus(&self) -> Option<Vec<String>> {
        self.gpus.lock().unwrap().clone()
    }

    /// Every secret exists, and its value tells its name.
    fn task(&self) -> Digest {
        Digest::of(b"the only task")
    }

    fn secret(&self, name: &str) -> Option<String> {
        Some(format!("value of {name}"))
    }
}
