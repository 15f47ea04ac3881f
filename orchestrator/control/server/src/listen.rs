//! The sockets: a private one for the server's own user, and the public port, with or without TLS.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router, middleware,
    serve::{Listener, ListenerExt},
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use millrace_api::Endpoint;
use rustix::process::{Resource, geteuid, getrlimit, setrlimit};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixStream},
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use crate::{StartError, Tls, app::App, claims, connections, routes};

/// Room for a burst of connections; the kernel may cap it.
const BACKLOG: u32 = 4096;
/// It also ends idle connections, so it is longer than clients and proxies usually keep one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// An abstract socket leaves no file behind after a kill, but has no permissions, so peers are
/// checked.
pub(crate) fn private(app: &App) -> Result<Endpoint, StartError> {
    let name = format!("millrace-{}", Uuid::new_v4().simple());
    let listener = UnixListener::bind(format!("\0{name}"))
        .map_err(|error| StartError::Listen(format!("could not open a local socket: {error}")))?;
    let enrolling = middleware::from_fn_with_state(app.clone(), claims::enrol_before_changes);
    let mut trusting = app.clone();
    trusting.trusted = true;
    let router = routes::router(trusting).layer(enrolling);
    serve(SameUser(listener), router, &app.stopping, &app.tasks);
    Ok(Endpoint::Socket(name))
}

/// Serves until `stopping` is cancelled. Returns the URL.
pub(crate) fn public(
    router: Router,
    address: SocketAddr,
    tls: Option<&Tls>,
    stopping: &CancellationToken,
    tasks: &TaskTracker,
) -> Result<String, StartError> {
    // A burst of clients or a fleet of executors needs more than the usual 1,024 open files.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = setrlimit(Resource::Nofile, files);

    let (address, listener) = bind(address)
        .map_err(|error| StartError::Listen(format!("could not listen on {address}: {error}")))?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let Some(tls) = tls else {
        serve(listener, router, stopping, tasks);
        return Ok(format!("http://{address}"));
    };
    let with_tls = WithTls {
        listener,
        acceptor: acceptor(tls)?,
        handshakes: FuturesUnordered::new(),
    };
    serve(with_tls, router, stopping, tasks);
    Ok(format!("https://{address}"))
}

fn bind(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?;
    Ok((listener.local_addr()?, listener))
}

fn serve(
    listener: impl Listener,
    router: Router,
    stopping: &CancellationToken,
    tasks: &TaskTracker,
) {
    connections::serve(listener, router, HEAD_TIMEOUT, stopping.clone(), tasks);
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
            let peer = stream.peer_cred();
            if peer.is_ok_and(|peer| peer.uid() == geteuid().as_raw()) {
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
                    let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    let connection = async move { Some((handshake.await.ok()?.ok()?, address)) };
                    self.handshakes.push(connection.boxed());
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
