//! The sockets: a private one for the server's own user, and the public port, with or without TLS.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router, middleware,
    serve::{Listener, ListenerExt},
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use millrace_api::Endpoint;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpSocket, TcpStream, UnixListener, UnixStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::{Shared, StartError, Tls, app::App, claims, connections, routes};

/// Room for a burst of connections; the kernel may cap it.
const BACKLOG: u32 = 4096;
/// It also ends idle connections, so it is longer than clients and proxies usually keep one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// An abstract socket leaves no file behind after a kill, but has no permissions, so peers are checked.
pub(crate) fn private(app: &App, tasks: &TaskTracker) -> Result<Endpoint, StartError> {
    let name = format!("millrace-{}", Uuid::new_v4().simple());
    let listener = UnixListener::bind(format!("\0{name}"))
        .map_err(|error| StartError::Listen(format!("could not open a local socket: {error}")))?;
    let enrolling = middleware::from_fn_with_state(app.clone(), claims::enrol_before_changes);
    serve(
        SameUser(listener),
        routes::router(app.trusting()).layer(enrolling),
        app,
        tasks,
    );
    Ok(Endpoint::Socket(name))
}

/// Returns the URL.
pub(crate) async fn public(
    app: &App,
    shared: &Shared,
    tasks: &TaskTracker,
) -> Result<String, StartError> {
    // The usual soft limit of 1,024 files is less than a burst of clients or a fleet of executors needs.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    );

    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        io::Result::Ok((listener.local_addr()?, listener))
    };
    let (address, listener) = bind(shared.listen).map_err(|error| {
        StartError::Listen(format!("could not listen on {}: {error}", shared.listen))
    })?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = routes::router(app.clone());
    let Some(tls) = &shared.tls else {
        serve(listener, router, app, tasks);
        return Ok(format!("http://{address}"));
    };
    serve(
        WithTls {
            listener,
            acceptor: acceptor(tls)?,
            handshakes: FuturesUnordered::new(),
        },
        router,
        app,
        tasks,
    );
    Ok(format!("https://{address}"))
}

fn serve(listener: impl Listener, router: Router, app: &App, tasks: &TaskTracker) {
    connections::serve(listener, router, HEAD_TIMEOUT, app.stopping.clone(), tasks);
}

fn acceptor(tls: &Tls) -> Result<TlsAcceptor, StartError> {
    let unusable = |path: &std::path::Path, error: &dyn std::fmt::Display| {
        StartError::Settings(format!("could not use {} for TLS: {error}", path.display()))
    };
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unusable(&tls.certificate, &error))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(|error| unusable(&tls.key, &error))?;
    let config = rustls::ServerConfig::builder_with_provider(millrace_artifacts::install_crypto())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(config.map_err(|error| unusable(&tls.certificate, &error))?).into())
}

struct SameUser(UnixListener);

impl Listener for SameUser {
    type Io = UnixStream;
    type Addr = tokio::net::unix::SocketAddr;

    async fn accept(&mut self) -> (UnixStream, Self::Addr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            if stream
                .peer_cred()
                .is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
            {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.0.local_addr()
    }
}

type Handshake = BoxFuture<'static, Option<(TlsStream<TcpStream>, SocketAddr)>>;

/// Shakes hands with many clients at once, so that a silent one holds nobody up.
struct WithTls<L> {
    listener: L,
    acceptor: TlsAcceptor,
    handshakes: FuturesUnordered<Handshake>,
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for WithTls<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = self.listener.accept() => {
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.push(async move { Some((handshake.await.ok()?.ok()?, address)) }.boxed());
                }
                Some(shaken) = self.handshakes.next() => {
                    if let Some(connection) = shaken {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
