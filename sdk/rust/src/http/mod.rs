//! HTTP requests to the hosts that the step's `allow.http` grants.
//!
//! ```no_run
//! use millrace_sdk::{host, http};
//!
//! let token = host::secret("API_TOKEN")?;
//! let response = http::Request::get("https://api.example/rates")
//!     .header("authorization", format!("Bearer {token}"))
//!     .send()?;
//! let rates: Vec<f64> = response.json()?;
//! # Ok::<(), millrace_sdk::Error>(())
//! ```

mod message;
#[cfg(target_arch = "wasm32")]
mod wasi;

pub use message::{Request, Response};

impl Request {
    /// Sends the request and waits for the response. A native build has no network, and gets an
    /// error.
    pub fn send(&self) -> crate::Result<Response> {
        #[cfg(target_arch = "wasm32")]
        return wasi::send(self);
        #[cfg(not(target_arch = "wasm32"))]
        Err(crate::Error::invalid(
            "a plugin can send requests only when it runs as WebAssembly",
        ))
    }
}
