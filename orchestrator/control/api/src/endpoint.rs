use serde::{Deserialize, Serialize};
use url::Url;

/// Where a server is to be found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Endpoint {
    /// Servers on one database. When one cannot be reached, the next is tried.
    Urls(Vec<Url>),
    /// The abstract Unix socket of a server that the same user runs on this machine.
    Socket(String),
}

impl Endpoint {
    /// Reads `MILLRACE_SERVER`: one URL, or several with commas between.
    pub fn parse(text: &str) -> Result<Self, String> {
        let urls = text.split(',').map(|text| match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err(format!(
                "`{text}` is not a server's address, such as http://127.0.0.1:7878"
            )),
        });
        urls.collect::<Result<_, _>>().map(Self::Urls)
    }
}
