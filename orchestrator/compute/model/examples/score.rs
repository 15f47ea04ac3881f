use millrace_model::{Code, Sandbox, Scorer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Sandbox::new("compiled-plugins".into());
    let scorer = Scorer::open("churn.millrace", &sandbox, Code::REFUSED)?;
    for rows in scorer.read("customers.csv")? {
        println!("{:?}", scorer.score(&rows)?.predictions);
    }
    Ok(())
}
