use clap::Parser;
use expect_test::expect;
use millrace_engine::Launch;
use millrace_pipeline::plan::Resources;
use serde_json::{Value, json};

use super::{launch, settings};
use crate::{Flags, Settings, manifest, template::Template};

fn pod(launch: &Launch, template: &str) -> Result<Value, String> {
    let job = manifest::job(launch, &settings(), &Template::parse(template)?)
        .map_err(|failure| failure.message)?;
    Ok(job["spec"]["template"].clone())
}

fn demanding() -> Launch {
    let other = [("gpu".to_owned(), 2), ("licence".to_owned(), 1)].into();
    let placement = json!({"require": {"zone": "a"}, "prefer": {"disk": "ssd"}, "tolerate": ["spot", "team=ml"]});
    Launch {
        resources: Resources {
            cpu: Some(4),
            memory: Some(1 << 30),
            other,
        },
        placement: serde_json::from_value(placement).unwrap(),
        image: Some("registry.test/team/torch:2".to_owned()),
        exec: true,
        ..launch(1)
    }
}

#[test]
fn a_job_carries_the_steps_resources_placement_and_image() {
    let job = manifest::job(&demanding(), &settings(), &Template::default()).unwrap();
    expect![[r#"
        apiVersion: batch/v1
        kind: Job
        metadata:
          annotations:
            millrace/step: train
          labels:
            app.kubernetes.io/managed-by: millrace
            millrace/executor: 00000000-0000-0000-0000-000000000001
            millrace/installation: 5a91eabf2c25
            millrace/run: ffffffff-ffff-ffff-ffff-ffffffffffff
          name: millrace-train-00000000000000000000000000000001
        spec:
          backoffLimit: 0
          podReplacementPolicy: Failed
          template:
            metadata:
              annotations:
                millrace/step: train
              labels:
                app.kubernetes.io/managed-by: millrace
                millrace/executor: 00000000-0000-0000-0000-000000000001
                millrace/installation: 5a91eabf2c25
                millrace/run: ffffffff-ffff-ffff-ffff-ffffffffffff
            spec:
              affinity:
                nodeAffinity:
                  preferredDuringSchedulingIgnoredDuringExecution:
                  - preference:
                      matchExpressions:
                      - key: disk
                        operator: In
                        values:
                        - ssd
                    weight: 50
              automountServiceAccountToken: false
              containers:
              - args:
                - executor
                - --dedicated=00000000-0000-0000-0000-000000000001
                - --name=millrace-train-00000000000000000000000000000001
                - --cpu=4
                - --threads=4
                - --memory=1073741824
                - --resource=gpu=2
                - --resource=licence=1
                - --allow-exec
                command:
                - millrace
                env:
                - name: MILLRACE_SERVER
                  value: http://millrace.test:7878
                - name: MILLRACE_TOKEN
                  valueFrom:
                    secretKeyRef:
                      key: token
                      name: millrace-train-00000000000000000000000000000001
                - name: MILLRACE_GANG_ADDRESS
                  valueFrom:
                    fieldRef:
                      fieldPath: status.podIP
                - name: MILLRACE_HOME
                  value: /var/lib/millrace/home
                image: registry.test/team/torch:2
                name: executor
                resources:
                  limits:
                    memory: 1280Mi
                    millrace/licence: "1"
                    nvidia.com/gpu: "2"
                  requests:
                    cpu: "4"
                    memory: 1280Mi
                    millrace/licence: "1"
                    nvidia.com/gpu: "2"
                terminationMessagePolicy: FallbackToLogsOnError
                volumeMounts:
                - mountPath: /var/lib/millrace
                  name: millrace-home
                - mountPath: /dev/shm
                  name: millrace-shm
              enableServiceLinks: false
              nodeSelector:
                zone: a
              restartPolicy: Never
              tolerations:
              - key: spot
                operator: Exists
              - key: team
                operator: Equal
                value: ml
              volumes:
              - emptyDir: {}
                name: millrace-home
              - emptyDir:
                  medium: Memory
                  sizeLimit: 1280Mi
                name: millrace-shm
          ttlSecondsAfterFinished: 3600
    "#]]
    .assert_eq(&serde_saphyr::to_string(&job).unwrap());
    assert!(!job.to_string().contains(&demanding().token));
}

#[test]
fn a_template_is_added_to_but_cannot_loosen_what_millrace_relies_on() {
    let template = "
        metadata: {labels: {team: ml, millrace/run: other}}
        spec:
          restartPolicy: Always
          automountServiceAccountToken: true
          aFieldOfANewerRelease: {size: 1}
          tolerations: [{key: batch, operator: Exists}]
          containers:
            - {name: proxy, image: 'proxy:1'}
            - name: executor
              args: [--allow-http=example.test]
              env: [{name: MILLRACE_TOKEN, value: mine}, {name: MILLRACE_HOME, value: /scratch}]
              resources: {limits: {cpu: 1, ephemeral-storage: 9Gi}}";
    let pod = pod(&demanding(), template).unwrap();
    let (spec, executor) = (&pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(pod["metadata"]["labels"]["team"], "ml");
    assert_eq!(
        pod["metadata"]["labels"]["millrace/run"],
        demanding().run.to_string()
    );
    assert_eq!(
        (
            &spec["restartPolicy"],
            &spec["automountServiceAccountToken"]
        ),
        (&json!("Never"), &json!(false))
    );
    assert_eq!(spec["aFieldOfANewerRelease"], json!({"size": 1}));
    assert_eq!(spec["tolerations"].as_array().unwrap().len(), 3);
    assert_eq!(spec["containers"][1]["image"], "proxy:1");
    assert_eq!(
        executor["args"].as_array().unwrap().last().unwrap(),
        "--allow-http=example.test"
    );
    assert_eq!(executor["resources"]["limits"]["cpu"], "4");
    assert_eq!(executor["resources"]["limits"]["ephemeral-storage"], "9Gi");
    assert!(!executor["env"].to_string().contains("mine"));
    assert!(
        !spec["volumes"].to_string().contains("home"),
        "the template chose its own home"
    );
}

#[test]
fn shared_memory_is_as_large_as_the_pods_memory_unless_the_template_has_its_own() {
    let volume = |launch: &Launch, template: &str| {
        pod(launch, template).unwrap()["spec"]["volumes"][1].clone()
    };
    assert_eq!(
        volume(&demanding(), "{}")["emptyDir"],
        json!({"medium": "Memory", "sizeLimit": "1280Mi"})
    );
    let unbounded = Launch {
        resources: Resources::default(),
        ..demanding()
    };
    assert_eq!(
        volume(&unbounded, "{}")["emptyDir"],
        json!({"medium": "Memory"})
    );

    let own =
        "spec: {containers: [{name: executor, volumeMounts: [{name: mine, mountPath: /dev/shm}]}]}";
    assert_eq!(volume(&demanding(), own), Value::Null);
    assert_eq!(volume(&demanding(), "spec: {hostIPC: true}"), Value::Null);
}

#[test]
fn a_step_gets_only_the_nodes_commands_and_images_that_the_operator_allows() {
    expect!["the step requires zone=a, but the server's pod template keeps Jobs to zone=b"]
        .assert_eq(&pod(&demanding(), "spec: {nodeSelector: {zone: b}}").unwrap_err());
    let strict = Settings {
        allow_exec: false,
        ..settings()
    };
    expect!["the server starts no Job for an `exec` step; it needs --allow-exec for that"]
        .assert_eq(
            &manifest::job(&demanding(), &strict, &Template::default())
                .unwrap_err()
                .message,
        );
    let named = |image: &str| {
        pod(
            &Launch {
                image: Some(image.to_owned()),
                ..launch(1)
            },
            "{}",
        )
    };
    assert!(named(&settings().image).is_ok());
    expect!["the server does not allow the image `registry.test/teams/a`; it needs --kubernetes-allow-image for it"]
        .assert_eq(&named("registry.test/teams/a").unwrap_err());
}

#[test]
fn any_step_name_gives_a_valid_job_name_and_survives_in_an_annotation() {
    for step in ["Train_Model", "_", "données d'été/2027", &"x".repeat(100)] {
        let launch = Launch {
            step: step.to_owned(),
            ..launch(1)
        };
        let name = manifest::name(&launch);
        assert!(name.len() <= 63, "{name}");
        assert!(
            name.bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
            "{name}"
        );
        assert_eq!(
            pod(&launch, "{}").unwrap()["metadata"]["annotations"]["millrace/step"],
            step
        );
    }
}

#[test]
fn a_template_file_is_read_or_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let read = |content: &[u8]| {
        let path = folder.path().join("pod.yaml");
        std::fs::write(&path, content).unwrap();
        Template::read(&path).map_err(|error| error.to_string())
    };
    let windows = read("\u{feff}spec:\r\n  hostNetwork: true\r\n".as_bytes()).unwrap();
    assert_eq!(windows.spec.rest["hostNetwork"], true);
    let refusals: [(&[u8], &str); 6] = [
        (b"hostNetwork: true", "hostNetwork"),
        (b"spec:\n  tolerations: spot", "line 2"),
        (
            b"spec: {hostNetwork: true, hostNetwork: false}",
            "duplicate",
        ),
        (
            b"spec: {containers: [{name: main}]}",
            "none named `executor`",
        ),
        (b"\xff\xfes\0", "not UTF-8"),
        (&[b' '; 2 << 20], "over the limit of 1 MiB"),
    ];
    for (content, cause) in refusals {
        let error = read(content).unwrap_err();
        assert!(
            error.contains("pod.yaml") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn images_are_trusted_as_exec_is_unless_the_operator_lists_them() {
    #[derive(Parser)]
    struct Server {
        #[command(flatten)]
        flags: Flags,
    }
    let parse = |line: &str, allow_exec| -> Option<Settings> {
        Server::try_parse_from(line.split(' '))
            .unwrap()
            .flags
            .settings(allow_exec)
    };
    let on = "server --kubernetes --kubernetes-image=m:1 --kubernetes-server-url=http://m.test";
    assert!(parse("server", true).is_none());
    assert!(!parse(on, false).unwrap().allows_image("other"));
    assert!(parse(on, true).unwrap().allows_image("other"));
    let listed = parse(
        &format!("{on} --kubernetes-allow-image=a:1 --kubernetes-resource=gpu=amd.com/gpu"),
        true,
    )
    .unwrap();
    assert!(listed.allows_image("a:1") && !listed.allows_image("a:10"));
    assert_eq!(listed.resource_name("gpu"), "amd.com/gpu");
}
