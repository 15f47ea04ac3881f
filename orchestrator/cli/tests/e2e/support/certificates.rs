//! Certificates for 127.0.0.1, made by OpenSSL in a world's working folder.

use super::{Process, World};

impl World {
    /// Writes `NAME.pem` and `NAME.key`. Without an `authority` it is self-signed, and may sign
    /// others.
    pub(crate) fn certificate(&self, name: &str, authority: Option<&str>) {
        let mut openssl = self.program("openssl");
        openssl.args([
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
        ]);
        openssl.args([
            "-subj",
            &format!("/CN={name}"),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]);
        openssl.args([
            "-out",
            &format!("{name}.pem"),
            "-keyout",
            &format!("{name}.key"),
        ]);
        if let Some(authority) = authority {
            openssl.args([
                "-CA",
                &format!("{authority}.pem"),
                "-CAkey",
                &format!("{authority}.key"),
            ]);
            openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
        }
        Process::spawn(&mut openssl).wait().ok();
    }
}
