//! An API server on loopback that keeps objects and has no controllers, for faults that a real
//! cluster does not produce on request. `scripts/test-cluster` covers the real one.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

pub(super) struct FakeApi {
    state: Arc<Mutex<Objects>>,
    folder: TempDir,
}

#[derive(Default)]
pub(super) struct Objects {
    /// By plural and name.
    pub all: BTreeMap<(String, String), Value>,
    /// By a call such as `POST jobs`: the answer that it gets, once.
    pub faults: HashMap<&'static str, (u16, &'static str)>,
}

impl FakeApi {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let fake = Self {
            state: Arc::default(),
            folder: tempfile::tempdir().unwrap(),
        };
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "users": [{"name": "test", "user": {"token": "test-token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "ml"}}],
        });
        std::fs::write(fake.kubeconfig(), config.to_string()).unwrap();
        tokio::spawn(
            axum::serve(
                listener,
                Router::new()
                    .fallback(answer)
                    .with_state(fake.state.clone()),
            )
            .into_future(),
        );
        fake
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    pub(super) fn objects(&self) -> MutexGuard<'_, Objects> {
        self.state.lock().unwrap()
    }

    pub(super) fn list(&self, plural: &str) -> Vec<Value> {
        self.objects().of(plural).cloned().collect()
    }

    pub(super) fn add(&self, plural: &str, object: Value) {
        self.objects().all.insert(
            (
                plural.to_owned(),
                object["metadata"]["name"].as_str().unwrap().to_owned(),
            ),
            object,
        );
    }

    pub(super) fn fail_once(&self, call: &'static str, code: u16, message: &'static str) {
        self.objects().faults.insert(call, (code, message));
    }
}

impl Objects {
    fn of(&self, plural: &str) -> impl Iterator<Item = &Value> {
        self.all
            .iter()
            .filter(move |((kind, _), _)| kind == plural)
            .map(|(_, object)| object)
    }
}

async fn answer(
    State(state): State<Arc<Mutex<Objects>>>,
    Query(query): Query<HashMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    assert_eq!(headers["authorization"], "Bearer test-token");
    let path = uri.path().split_once("/namespaces/ml/").unwrap().1;
    let (plural, name) = path.split_once('/').unwrap_or((path, ""));
    let mut objects = state.lock().unwrap();
    let refuse = |code: u16, reason: &str, message: &str| {
        let status =
            json!({"status": "Failure", "code": code, "reason": reason, "message": message});
        (StatusCode::from_u16(code).unwrap(), Json(status))
    };
    if let Some((code, message)) = objects.faults.remove(format!("{method} {plural}").as_str()) {
        return refuse(code, "", message);
    }
    let reply = match method {
        Method::GET => {
            let label = query
                .get("labelSelector")
                .and_then(|selector| selector.split_once('='));
            let matches = |object: &&Value| {
                label.is_none_or(|(key, value)| object["metadata"]["labels"][key] == value)
            };
            json!({"items": objects.of(plural).filter(matches).collect::<Vec<_>>()})
        }
        Method::POST => {
            let mut object: Value = serde_json::from_str(&body).unwrap();
            let key = (
                plural.to_owned(),
                object["metadata"]["name"].as_str().unwrap().to_owned(),
            );
            if objects.all.contains_key(&key) {
                return refuse(409, "AlreadyExists", "it exists");
            }
            object["metadata"]["uid"] = json!(format!("uid-{}", key.1));
            if !query.contains_key("dryRun") {
                objects.all.insert(key, object.clone());
            }
            object
        }
        _ => {
            assert!(
                body.contains("Background"),
                "the Job's pods would be left behind: {body}"
            );
            match objects.all.remove(&(plural.to_owned(), name.to_owned())) {
                Some(_) => json!({"status": "Success"}),
                None => return refuse(404, "NotFound", "there is none"),
            }
        }
    };
    (StatusCode::OK, Json(reply))
}
