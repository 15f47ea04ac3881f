use millrace_model::{Sandbox, Scorer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Sandbox::new("compiled-plugins".into());
    let scorer = Scorer::open("churn.millrace", &sandbox)?;
    for rows in scorer.read("customers.csv")? {
        println!("{:?}", scorer.score(&rows)?.predictions);
    }
    Ok(())
}
