mod fake_api;
mod histories;
mod manifests;
mod rounds;

use std::{collections::BTreeMap, time::Duration};

use millrace_engine::{Launch, LaunchState};

use crate::Settings;

fn settings() -> Settings {
    Settings {
        kubeconfig: None,
        namespace: None,
        image: "registry.test/millrace:1".to_owned(),
        allowed_images: vec!["registry.test/team/*".to_owned()],
        allow_exec: true,
        server_url: "http://millrace.test:7878".to_owned(),
        template: None,
        start_timeout: Duration::from_secs(900),
        resource_names: BTreeMap::new(),
    }
}

fn launch(number: u8) -> Launch {
    Launch {
        executor: format!("{number:032}").parse().unwrap(),
        token: format!("secret-{number}"),
        run: "f".repeat(32).parse().unwrap(),
        step: "train".to_owned(),
        resources: Default::default(),
        placement: Default::default(),
        image: None,
        exec: false,
        joined: false,
        pending: None,
    }
}

fn show(state: &LaunchState) -> String {
    match state {
        LaunchState::Pending { reason } => format!("pending: {reason}"),
        LaunchState::Running => "running".to_owned(),
        LaunchState::Ended(failure) => format!("{:?}: {}", failure.kind, failure.message),
    }
}
