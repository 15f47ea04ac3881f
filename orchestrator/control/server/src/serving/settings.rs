use std::net::SocketAddr;

use crate::{StartError, Tls};

/// The settings of `millrace model serve`.
pub struct ServingSettings {
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
    /// What callers must send.
    pub token: Option<String>,
    /// The user's word that whoever can reach the address may score.
    pub no_auth: bool,
    /// The most in flight at once.
    pub max_requests: usize,
}

impl ServingSettings {
    /// Refuses settings that would expose the model by accident. Starting does so too, but only
    /// after a model has been loaded.
    pub fn check(&self) -> Result<(), StartError> {
        let problem = match (&self.token, self.no_auth) {
            (Some(_), true) => "MILLRACE_SERVE_TOKEN is set; unset it, or leave out --no-auth",
            (Some(token), false) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "MILLRACE_SERVE_TOKEN must be printable ASCII, with no spaces"
            }
            (None, false) if !self.listen.ip().is_loopback() => {
                "other machines could reach this address; set MILLRACE_SERVE_TOKEN to a token \
                 that callers must send, or pass --no-auth to let anyone score"
            }
            _ => return Ok(()),
        };
        Err(StartError::Settings(problem.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::ServingSettings;

    fn is_allowed(listen: &str, token: Option<&str>, no_auth: bool) -> bool {
        let settings = ServingSettings {
            listen: listen.parse().unwrap(),
            tls: None,
            token: token.map(str::to_owned),
            no_auth,
            max_requests: 1,
        };
        settings.check().is_ok()
    }

    #[test]
    fn an_address_beyond_loopback_needs_a_token_or_the_users_word() {
        assert!(is_allowed("127.0.0.1:7880", None, false));
        assert!(is_allowed("[::1]:7880", None, false));
        assert!(!is_allowed("0.0.0.0:7880", None, false));
        assert!(is_allowed("0.0.0.0:7880", Some("secret"), false));
        assert!(is_allowed("0.0.0.0:7880", None, true));
        assert!(!is_allowed("0.0.0.0:7880", Some("secret"), true));
        assert!(!is_allowed("0.0.0.0:7880", Some("two words"), false));
    }
}
