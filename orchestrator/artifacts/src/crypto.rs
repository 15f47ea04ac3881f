use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Chooses rustls's cryptography for the process. Safe to repeat.
pub fn install_crypto() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "aws-lc, its successor, adds minutes to a build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let installed = CryptoProvider::get_default().expect("one has been installed");
    installed.clone()
}
