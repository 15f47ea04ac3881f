//! What the operator decides about Jobs, and the flags that say it.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use millrace_contract::Digest;
use millrace_pipeline::file::parse_duration;
use url::Url;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Without it, the service account of the pod that this process runs in. Nothing else is ever
    /// tried.
    pub kubeconfig: Option<PathBuf>,
    /// By default that of the kubeconfig's context, or of this pod.
    pub namespace: Option<String>,
    /// For steps that name none.
    pub image: String,
    /// What steps may name: whole references, or prefixes that end in `*`.
    pub allowed_images: Vec<String>,
    pub allow_exec: bool,
    /// `MILLRACE_SERVER` for the pods.
    pub server_url: String,
    pub template: Option<PathBuf>,
    pub start_timeout: Duration,
    /// Kubernetes' names for countable resources, where they are not the usual ones.
    pub resource_names: BTreeMap<String, String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct Flags {
    /// Start a Kubernetes Job for each task that no standing executor can take
    #[arg(long, requires_all = ["kubernetes_image", "kubernetes_server_url"])]
    kubernetes: bool,
    /// The image for steps that name none; it needs `millrace` on its PATH
    #[arg(long, value_name = "IMAGE", requires = "kubernetes", value_parser = not_blank)]
    kubernetes_image: Option<String>,
    /// The address by which pods reach the servers; give every server the same
    #[arg(long, value_name = "URL", requires = "kubernetes", value_parser = server_url)]
    kubernetes_server_url: Option<String>,
    /// Where Jobs go [default: the namespace of this pod, or of the kubeconfig's context]
    #[arg(long, value_name = "NAME", requires = "kubernetes", value_parser = namespace)]
    kubernetes_namespace: Option<String>,
    /// A kubeconfig [default: none, use this pod's service account]
    #[arg(long, value_name = "FILE", env = "KUBECONFIG", hide_env_values = true)]
    kubernetes_config: Option<std::ffi::OsString>,
    /// A pod's `metadata` and `spec`, in YAML, that every Job starts from
    #[arg(long, value_name = "FILE", requires = "kubernetes")]
    kubernetes_template: Option<PathBuf>,
    /// How long a pod may take to start before its step fails
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    kubernetes_start_timeout: Duration,
    /// An image that steps may name, or a prefix ending in * [default: any with --allow-exec, else none]
    #[arg(long, value_name = "PATTERN", requires = "kubernetes", value_parser = not_blank)]
    kubernetes_allow_image: Vec<String>,
    /// What nodes call a countable resource, such as gpu=amd.com/gpu [default: gpu=nvidia.com/gpu]
    #[arg(long, value_name = "NAME=THEIRS", requires = "kubernetes", value_parser = resource_name)]
    kubernetes_resource: Vec<(String, String)>,
}

impl Flags {
    /// `None` without `--kubernetes`. An image runs outside any sandbox, so it is trusted as `exec`
    /// is.
    pub fn settings(&self, allow_exec: bool) -> Option<Settings> {
        let mut allowed_images = self.kubernetes_allow_image.clone();
        if allow_exec && allowed_images.is_empty() {
            allowed_images.push("*".to_owned());
        }
        let kubeconfig = self.kubernetes_config.as_ref();
        let kubeconfig = kubeconfig.filter(|path| !path.is_empty());
        self.kubernetes.then_some(Settings {
            kubeconfig: kubeconfig.map(PathBuf::from),
            namespace: self.kubernetes_namespace.clone(),
            image: self.kubernetes_image.clone()?,
            allowed_images,
            allow_exec,
            server_url: self.kubernetes_server_url.clone()?,
            template: self.kubernetes_template.clone(),
            start_timeout: self.kubernetes_start_timeout,
            resource_names: self.kubernetes_resource.iter().cloned().collect(),
        })
    }
}

impl Settings {
    /// The label that tells this installation's Jobs from others in the namespace. No two share an
    /// address.
    pub(crate) fn installation(&self) -> String {
        Digest::of(self.server_url.trim_end_matches('/').as_bytes()).short()
    }

    pub(crate) fn allows_image(&self, image: &str) -> bool {
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => image.starts_with(prefix),
            None => image == pattern,
        };
        image == self.image || self.allowed_images.iter().any(matches)
    }

    /// Always an extended resource, so that Kubernetes does the counting and nothing is
    /// oversubscribed.
    pub(crate) fn resource_name(&self, name: &str) -> String {
        match self.resource_names.get(name) {
            Some(theirs) => theirs.clone(),
            None if name == "gpu" => "nvidia.com/gpu".to_owned(),
            None => format!("millrace/{name}"),
        }
    }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(char::is_whitespace) {
        return Err("it cannot be empty or hold spaces");
    }
    Ok(text.to_owned())
}

fn server_url(text: &str) -> Result<String, &'static str> {
    for part in text.split(',') {
        if !Url::parse(part).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err("write it as http://HOST:PORT or https://HOST:PORT");
        }
    }
    Ok(text.to_owned())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_plain = text
        .chars()
        .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    if !is_plain || !(1..=63).contains(&text.len()) {
        return Err("a namespace is up to 63 lower-case letters, digits and hyphens");
    }
    Ok(text.to_owned())
}

fn resource_name(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        None | Some(("", _) | (_, "")) => Err("write it as NAME=THEIRS, such as gpu=amd.com/gpu"),
        Some((ours, theirs)) => Ok((ours.to_owned(), theirs.to_owned())),
    }
}
