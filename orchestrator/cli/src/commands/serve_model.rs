use std::{future::pending, net::SocketAddr, path::PathBuf};

use anyhow::Result;
use millrace_pipeline::server_steps::{ModelRef, Selector};
use millrace_server::{LoadedModel, ModelServer, ServingSettings, Tls};

use super::server::address;
use crate::{
    exit::Invalid,
    home::variable,
    models::{Registered, code_allowed_if, is_model_file, load_file},
    output::note,
    session::Session,
    signals::Interrupts,
};

/// Score rows over HTTP with one model
///
/// It serves the predict route alone, with /healthz, /readyz and /metrics. When an alias moves, or
/// NAME gains a version, that version takes over and no request is dropped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace model serve churn.millrace
  MILLRACE_SERVE_TOKEN=… millrace model serve churn@production --listen 0.0.0.0:7880

Rows go to /api/v1/models/NAME/predict. If MILLRACE_SERVE_TOKEN is set, callers must send it.")]
pub(super) struct Args {
    /// A registered model, or a .millrace file, which needs no database
    #[arg(value_name = "REF")]
    reference: String,
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7880", value_parser = address)]
    listen: SocketAddr,
    /// Let anyone score, without a token, on an address that other machines can reach
    #[arg(long)]
    no_auth: bool,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The most requests in flight; any more get 503 at once
    #[arg(long, value_name = "N", default_value_t = 128)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=65_536))]
    max_requests: u32,
    /// Load models that run code, as those from `estimator` do
    #[arg(long)]
    allow_code: bool,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let tls = args.tls_cert.zip(args.tls_key);
    let settings = ServingSettings {
        listen: args.listen,
        tls: tls.map(|(certificate, key)| Tls { certificate, key }),
        token: variable("MILLRACE_SERVE_TOKEN").map(|token| token.trim().to_owned()),
        no_auth: args.no_auth,
        max_requests: args.max_requests as usize,
    };
    settings.check()?;
    let code = code_allowed_if(args.allow_code);

    if is_model_file(&args.reference) {
        let model = load_file(args.reference, code).await?;
        return serve(&settings, model, None).await;
    }
    let reference: ModelRef = args.reference.parse().map_err(Invalid)?;
    if matches!(reference.selector, Selector::Version(_)) {
        // A version never moves, so the registry is let go before serving.
        let loading = Session::with(async |session| {
            let mut registered = Registered::new(session, reference, code);
            registered.load_current().await
        });
        return serve(&settings, loading.await?, None).await;
    }
    Session::with(async |session| {
        let mut registered = Registered::new(session, reference, code);
        let model = registered.load_current().await?;
        serve(&settings, model, Some(registered)).await
    })
    .await
}

/// Serves until interrupted. A second interrupt does not wait for the requests in flight.
async fn serve(
    settings: &ServingSettings,
    model: LoadedModel,
    followed: Option<Registered<'_>>,
) -> Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let mut server = ModelServer::start(settings, model)?;
    note(format!("listening on {}", server.url()));
    let following = async {
        match followed {
            Some(registered) => registered.follow(&mut server).await,
            None => pending().await,
        }
    };
    tokio::select! {
        () = following => {}
        () = interrupts.next() => {}
    }
    note("stopping once the requests in flight are answered");
    tokio::select! {
        () = server.stop() => {}
        () = interrupts.next() => {}
    }
    Ok(())
}
