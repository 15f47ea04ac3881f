//! Calling the REST API as a program would.

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
};
use serde_json::{Value, json};

use super::{PATIENCE, Server, wait_for};

#[derive(Clone)]
pub(crate) struct Api {
    client: Client,
    url: String,
    token: String,
}

pub(crate) struct Answer {
    /// 0 if no answer came.
    pub status: u16,
    pub media_type: String,
    pub text: String,
}

impl Server {
    pub(crate) fn api(&self) -> Api {
        Api::new(&self.url, &self.token)
    }
}

impl Api {
    pub(crate) fn new(url: &str, token: &str) -> Self {
        millrace_artifacts::install_crypto();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE)
            .build()
            .unwrap();
        Self {
            client,
            url: url.to_owned(),
            token: token.to_owned(),
        }
    }

    /// An empty token is none.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..self.clone()
        }
    }

    /// A `path` without a leading slash lies under /api/v1.
    pub(crate) fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Answer {
        let prefix = if path.starts_with('/') {
            ""
        } else {
            "/api/v1/"
        };
        let mut request = self
            .client
            .request(method, format!("{}{prefix}{path}", self.url));
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        match fill(request).send() {
            Ok(response) => Answer {
                status: response.status().as_u16(),
                media_type: response
                    .headers()
                    .get("content-type")
                    .map_or("", |value| value.to_str().unwrap())
                    .to_owned(),
                text: response.text().unwrap_or_default(),
            },
            Err(error) => Answer {
                status: 0,
                media_type: String::new(),
                text: format!("{error:?}"),
            },
        }
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, |request| request)
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Answer {
        self.send(Method::POST, path, |request| request.json(&body))
    }

    pub(crate) fn post_yaml(&self, path: &str, pipeline: &str, key: Option<&str>) -> Answer {
        self.send(Method::POST, path, |request| {
            let request = request
                .header("Content-Type", "application/yaml")
                .body(pipeline.to_owned());
            key.into_iter().fold(request, |request, key| {
                request.header("Idempotency-Key", key)
            })
        })
    }

    /// Returns the run's id.
    #[track_caller]
    pub(crate) fn submit(&self, pipeline: &str) -> String {
        self.post_yaml("runs", pipeline, None).is(201)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub(crate) fn new_token(&self, name: &str, role: &str) -> String {
        self.post("tokens", json!({"name": name, "role": role}))
            .is(201)["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The run, once `holds` is true of it. Outages meanwhile are waited out.
    #[track_caller]
    pub(crate) fn run_when(&self, id: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let look = || {
            Some(self.get(&format!("runs/{id}")))
                .filter(|answer| answer.status == 200)
                .map(|answer| answer.is(200))
        };
        wait_for(what, || look().filter(&holds))
    }

    /// The ranks of a step, once `holds` is true of them. There are none unless it is running.
    #[track_caller]
    pub(crate) fn ranks_when(
        &self,
        id: &str,
        step: &str,
        what: &str,
        holds: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let ranks = |run: &Value| {
            run["steps"][step]["ranks"]
                .as_array()
                .cloned()
                .unwrap_or_default()
        };
        let run = self.run_when(id, what, |run| {
            holds(&ranks(run)) || !run["finished_at"].is_null()
        });
        assert!(holds(&ranks(&run)), "the run ended before {what}: {run:#}");
        ranks(&run)
    }

    #[track_caller]
    pub(crate) fn ended(&self, id: &str) -> Value {
        self.run_when(id, "the run to end", |run| !run["finished_at"].is_null())
    }

    #[track_caller]
    pub(crate) fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).is(200)["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn attempts(&self, id: &str, step: &str) -> Vec<Value> {
        self.items(&format!("runs/{id}/attempts?step={step}"))
    }

    /// Returns when the run has ended.
    pub(crate) fn events(&self, id: &str, after: Option<u64>) -> Vec<Value> {
        let resume = |request| {
            after
                .into_iter()
                .fold(request, |request: RequestBuilder, id| {
                    request.header("Last-Event-ID", id)
                })
        };
        let stream = self.send(Method::GET, &format!("runs/{id}/events"), resume);
        assert_eq!(stream.media_type, "text/event-stream", "{}", stream.text);
        stream
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    /// Waits for the run to end in `state`, and checks what must hold after any fault.
    #[track_caller]
    pub(crate) fn check_ends(&self, id: &str, state: &str) -> Value {
        let run = self.ended(id);
        assert_eq!(run["state"], state, "{run:#}");
        let events = self.events(id, None);
        let numbers: Vec<u64> = events
            .iter()
            .map(|event| event["id"].as_u64().unwrap())
            .collect();
        assert_eq!(
            numbers,
            (1..=run["last_event"].as_u64().unwrap()).collect::<Vec<_>>(),
            "events have gaps"
        );

        let mut ended_steps = Vec::new();
        let mut accepted = Vec::new();
        for event in &events {
            let task = (&event["step"], &event["item"]);
            match event["kind"].as_str().unwrap() {
                "step_ended" => ended_steps.push(&event["step"]),
                "attempt_started" => {
                    let needs = run["steps"][event["step"].as_str().unwrap()]["needs"]
                        .as_array()
                        .unwrap();
                    assert!(
                        needs.iter().all(|need| ended_steps.contains(&need)),
                        "{event} came before its inputs"
                    );
                    assert!(!accepted.contains(&task), "{event} came after a result");
                }
                "attempt_ended" if event["state"] == "succeeded" => {
                    assert!(!accepted.contains(&task), "{event} is a second result");
                    accepted.push(task);
                }
                _ => {}
            }
        }
        let attempts = self.items(&format!("runs/{id}/attempts?limit=10000"));
        assert!(
            attempts.iter().all(|attempt| attempt["state"] != "running"),
            "{attempts:#?}"
        );
        // A rank may have done its share of an attempt that failed.
        let results = attempts
            .iter()
            .filter(|attempt| attempt["state"] == "succeeded" && attempt["rank"].is_null());
        let is_gang = |step: &Value| {
            attempts
                .iter()
                .any(|it| it["step"] == *step && !it["rank"].is_null())
        };
        assert_eq!(
            results.count(),
            accepted.iter().filter(|(step, _)| !is_gang(step)).count()
        );
        run
    }
}

impl Answer {
    /// The body as JSON, or null if it is something else.
    #[track_caller]
    pub(crate) fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// It must be a problem document whose detail holds `text`.
    #[track_caller]
    pub(crate) fn refuses(&self, status: u16, text: &str) -> Value {
        let problem = self.is(status);
        assert_eq!(
            (&*self.media_type, &problem["status"]),
            ("application/problem+json", &json!(status))
        );
        assert!(
            problem["detail"].as_str().unwrap().contains(text),
            "expected `{text}` in {problem}"
        );
        problem
    }
}
