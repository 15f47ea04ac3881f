//! Serving HTTP on accepted connections. axum's own loop would wait for a request's headers for
//! ever.

use std::{pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// A connection is closed if it goes for `patience` without a request's whole head. Once `stopping`
/// is cancelled, each closes after the request that it is on.
pub(crate) fn serve(
    mut listener: impl Listener,
    router: Router,
    patience: Duration,
    stopping: CancellationToken,
    tasks: &TaskTracker,
) {
    let connections = tasks.clone();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    tasks.spawn(async move {
        while let Some((stream, _)) = stopping.run_until_cancelled(listener.accept()).await {
            let service = TowerToHyperService::new(router.clone());
            let connection = http.serve_connection(TokioIo::new(stream), service);
            let stopping = stopping.clone();
            connections.spawn(async move {
                let mut connection = pin!(connection);
                let closed = stopping.run_until_cancelled(connection.as_mut()).await;
                if closed.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
    });
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    #[tokio::test]
    async fn a_client_that_never_finishes_its_headers_is_dropped() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        client
            .write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHo")
            .await
            .unwrap();
        serve(
            listener,
            Router::new(),
            Duration::from_millis(200),
            CancellationToken::new(),
            &TaskTracker::new(),
        );

        let mut replies = String::new();
        client.read_to_string(&mut replies).await.unwrap();
        assert_eq!(replies.matches("404 Not Found").count(), 1, "{replies}");
    }
}
