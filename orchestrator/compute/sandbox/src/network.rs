//! Outgoing HTTP, to granted hosts alone. Guests get no sockets at all.

use http::{Request, Response, Uri, uri::Scheme};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks, default_hooks};

use crate::https;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(crate) struct HttpGuard {
    /// `host`, for any port, or `host:port`.
    pub(crate) hosts: Vec<String>,
    /// The last host that the guest asked for in vain.
    pub(crate) refused: Option<String>,
}

impl WasiHttpHooks for HttpGuard {
    // A redirect is followed by the guest, if at all, and so comes through here again.
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        done: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let uri = request.uri();
        if !self.hosts.iter().any(|granted| covers(granted, uri)) {
            let authority = uri.authority().map_or("", |authority| authority.as_str());
            self.refused = Some(authority.to_owned());
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }
        if uri.scheme() != Some(&Scheme::HTTPS) {
            return default_hooks().send_request(request, options, done);
        }
        // That client drives its own connection.
        let connection: Pending<()> = Box::new(async { Ok(()) });
        Box::new(async move { Ok((https::send(request, options).await?, connection)) })
    }
}

fn covers(granted: &str, uri: &Uri) -> bool {
    let Some(authority) = uri.authority() else {
        return false;
    };
    let host = authority.host();
    let is_http = uri.scheme_str() == Some("http");
    let default_port = if is_http { 80 } else { 443 };
    let with_port = format!("{host}:{}", authority.port_u16().unwrap_or(default_port));
    let names = [host, &with_port];
    // Anything else in the authority, such as a user name, could be read otherwise when connecting.
    let is_plain = names.contains(&authority.as_str());
    is_plain && names.iter().any(|name| name.eq_ignore_ascii_case(granted))
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_grant_covers_its_host_and_port_and_nothing_like_them() {
        for (granted, uri, expected) in [
            ("api.example", "https://API.example/v1", true),
            ("api.example", "http://api.example:8080/", true),
            ("api.example:443", "https://api.example/", true),
            ("[::1]:80", "http://[::1]/", true),
            ("api.example:443", "http://api.example/", false),
            ("api.example", "https://api.example.other.example/", false),
            ("api.example", "https://sub.api.example/", false),
            ("api.example", "https://user@api.example/", false),
        ] {
            assert_eq!(
                covers(granted, &uri.parse().unwrap()),
                expected,
                "{granted} and {uri}"
            );
        }
    }
}
