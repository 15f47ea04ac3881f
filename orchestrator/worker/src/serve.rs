//! A worker's life: take requests until the parent goes, and take every child along.

use std::{
    backtrace::Backtrace,
    fs::{self, File},
    io::{self, BufReader},
    os::unix::net::UnixStream,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use millrace_api::Outcome;
use millrace_artifacts::{Store, StoreAddress};
use millrace_contract::{
    Answer, Blobs, Describer, Failure, Inquiry, Querier, Scorer, StepRunner, Workspace,
};
use millrace_profile::{Profile, Recording};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::event::{PollFd, PollFlags, poll};

use crate::{
    allocator,
    attempt::Attempt,
    link::Link,
    notice, processes,
    protocol::{self, Job, Reply, Request},
    run::run,
};

/// Well under the limit on a request, so that any result can be reported.
const MAX_RESULT_BYTES: usize = 12 << 20;

/// As much as the main thread has, which is one of the pool.
const STACK_BYTES: usize = 8 << 20;

/// A query gives way to the server beside it, and to scoring.
const QUERY_NICENESS: i32 = 10;

static PROFILES: LazyLock<bool> =
    LazyLock::new(|| !std::env::var("MILLRACE_PROFILES").is_ok_and(|value| value == "off"));

/// The first panic of the current request, on whichever thread.
static PANIC: Mutex<Option<Failure>> = Mutex::new(None);

/// The current attempt's scratch folder, to remove if the executor is no longer there to do it.
static SCRATCH: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Serves the parent on the other end of standard input. Call it first thing in the process.
pub fn serve<S: StepRunner + Scorer + Describer + Querier + 'static>(steps: Arc<S>) -> ExitCode {
    let (requests, replies) = match detach() {
        Ok(sockets) => sockets,
        Err(error) => {
            eprintln!("this command is only for millrace to start: {error}");
            return ExitCode::from(2);
        }
    };
    allocator::keep_free_memory();
    let link = Arc::new(Link::new(replies));
    let mut worker = Worker {
        steps,
        link: link.clone(),
        store: None,
        pool: None,
    };
    let listening = millrace_profile::on_request(move |stacks| {
        if let Some(profile) = millrace_profile::so_far() {
            link.send(&Reply::Profile(profile.folded()));
        }
        link.send(&Reply::Stacks(stacks));
    });
    if let Err(error) = listening {
        eprintln!("could not start a thread: {error}");
        die();
    }
    notice::listen();
    worker.link.send(&Reply::Ready);
    let mut requests = BufReader::with_capacity(64 << 10, requests);
    while let Ok(request) = protocol::read(&mut requests) {
        worker.answer(request);
    }
    die()
}

struct Worker<S> {
    steps: Arc<S>,
    link: Arc<Link>,
    store: Option<Store>,
    pool: Option<ThreadPool>,
}

impl<S: StepRunner + Scorer + Describer + Querier> Worker<S> {
    fn answer(&mut self, request: Request) {
        match request {
            Request::Run(job) => self.run(*job),
            Request::Score { store, model, rows } => {
                let store = self.store(&store);
                let scores = catching(|| self.steps.score(&store?, model, &rows));
                self.link.send(&Reply::Scored(scores));
            }
            Request::Describe { wasm } => {
                let wasm = fs::read(wasm).map_err(|error| Failure::io("read the plugin", &error));
                let info = catching(|| self.steps.describe(&wasm?));
                self.link.send(&Reply::Described(info.map(Box::new)));
            }
            Request::Query {
                store,
                inquiry,
                workspace,
            } => {
                let answer = self.query(&store, &inquiry, &workspace);
                self.link.send(&Reply::Answered(answer));
            }
        }
    }

    fn query(
        &mut self,
        store: &StoreAddress,
        inquiry: &Inquiry,
        workspace: &Workspace,
    ) -> Result<Answer, Failure> {
        *SCRATCH.lock() = Some(workspace.scratch.clone());
        // The threads that the query starts inherit this.
        let _ = rustix::process::nice(QUERY_NICENESS);
        let copies = workspace.scratch.join("objects");
        let blobs: Arc<dyn Blobs> = Arc::new(self.store(store)?.for_task(&copies, None));
        catching(|| self.steps.query(&blobs, inquiry, workspace))
    }

    fn run(&mut self, job: Job) {
        let started = Instant::now();
        *SCRATCH.lock() = Some(job.scratch.clone());
        // A command's time passes in other processes. Python samples itself.
        let invocation = &job.assignment.invocation;
        let is_command = invocation.runs_command && !invocation.runs_python;
        let recording = (*PROFILES && !is_command).then(Recording::start);
        let outcome = self.attempt(job).unwrap_or_else(Outcome::Failed);
        let profile = match recording {
            Some(recording) => recording.finish(),
            None if is_command => Profile::of_wait("[command]", started.elapsed()),
            None => None,
        };
        if let Some(profile) = profile {
            self.link.send(&Reply::Profile(profile.folded()));
        }
        if started.elapsed() > Duration::from_millis(50) {
            allocator::release_free_memory();
        }
        let mut frame = protocol::encode(&Reply::Ran(outcome));
        if frame.len() > MAX_RESULT_BYTES {
            let limit = MAX_RESULT_BYTES >> 20;
            let message = format!("the step's JSON, metrics and warnings are over {limit} MiB");
            frame = protocol::encode(&Reply::Ran(Outcome::Failed(Failure::bad_input(message))));
        }
        self.link.send_frame(&frame);
    }

    fn attempt(&mut self, job: Job) -> Result<Outcome, Failure> {
        let store = self.store(&job.site.store)?;
        let pool = match &self.pool {
            Some(pool) => pool,
            None => self.pool.insert(start_pool(job.threads)?),
        };
        let link = self.link.clone();
        let steps = &*self.steps;
        catching(|| pool.install(|| run(steps, Attempt::new(job, store, link)?)))
    }

    /// A worker only ever meets one store.
    fn store(&mut self, address: &StoreAddress) -> Result<Store, Failure> {
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => Ok(self.store.insert(Store::open(address)?).clone()),
        }
    }
}

/// This thread joins the pool, so that a short step runs without waking another.
fn start_pool(threads: usize) -> Result<ThreadPool, Failure> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .use_current_thread()
        .stack_size(STACK_BYTES)
        .thread_name(|index| format!("step-{index}"))
        .build()
        .map_err(|error| Failure::error(format!("could not start {threads} threads: {error}")))
}

/// Leaves the parent's session, so that its Ctrl-C does not reach here; adopts orphans; takes the
/// socket off standard input, where a command would inherit it; and watches for the parent's death.
fn detach() -> io::Result<(UnixStream, UnixStream)> {
    let socket = UnixStream::from(rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?);
    socket.local_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::process::setsid()?;
    // Started through /proc/self/exe, it would show in `top` as `exe`.
    rustix::thread::set_name(c"millrace-worker")?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // When memory runs out, the kernel should take a worker rather than the executor.
    let _ = fs::write("/proc/self/oom_score_adj", "500");

    panic::set_hook(Box::new(|info| {
        let message = info.payload_as_str().unwrap_or("no message");
        let failure = Failure::crash(format!("millrace panicked: {message}"));
        let detail = format!("{info}\n{}", Backtrace::force_capture());
        PANIC.lock().get_or_insert(failure.with_detail(detail));
    }));
    let watched = socket.try_clone()?;
    std::thread::Builder::new()
        .name("parent-watch".to_owned())
        .spawn(move || {
            while poll(&mut [PollFd::new(&watched, PollFlags::RDHUP)], None).is_err() {}
            die()
        })?;
    Ok((socket.try_clone()?, socket))
}

fn die() -> ! {
    processes::kill_descendants(std::process::id());
    if let Some(scratch) = SCRATCH.lock().take() {
        let _ = fs::remove_dir_all(scratch);
    }
    // SAFETY: `_exit` may be called at any time. Unlike `exit` it runs no handler that a stuck
    // thread could block.
    unsafe { libc::_exit(0) }
}

fn catching<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let panic = PANIC.lock().take();
    result.unwrap_or_else(|_| Err(panic.unwrap_or_else(|| Failure::crash("millrace panicked"))))
}
