//! Times `Scorer::score` on a file's rows, once they are in memory as one Arrow record batch.
//!
//! `RAYON_NUM_THREADS` sets the threads.

use std::{env, error::Error, hint::black_box, time::Instant};

use arrow_select::concat::concat_batches;
use millrace_model::{Code, Sandbox, Scorer};
use serde_json::json;

const USAGE: &str = "usage: bench-scoring MODEL ROWS PLUGIN_FOLDER TIMES";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [model, rows, plugin_folder, times] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let scorer = Scorer::open(model, &Sandbox::new(plugin_folder.into()), Code::REFUSED)?;
    let batches = scorer.read(rows)?;
    let schema = batches.first().ok_or("the file has no rows")?.schema();
    let rows = concat_batches(&schema, &batches)?;

    let mut fastest = f64::INFINITY;
    for _ in 0..times.parse::<u32>()? {
        let start = Instant::now();
        black_box(scorer.score(&rows)?);
        fastest = fastest.min(start.elapsed().as_secs_f64());
    }
    println!("{}", json!({"seconds": fastest}));
    Ok(())
}
