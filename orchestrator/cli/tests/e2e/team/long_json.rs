//! JSON outputs that are too long to keep with their tasks.

use serde_json::{Value, json};

use crate::support::Team;

fn long_text() -> String {
    "x".repeat(100_000)
}

fn output(team: &Team, run: &str, step: &str) -> Value {
    team.api.get(&format!("runs/{run}/steps/{step}")).is(200)["json"].clone()
}

#[test]
fn long_outputs_stay_out_of_the_database_so_a_restart_a_submit_and_a_cancel_never_meet_them() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let text = long_text();
    let id = team.api.submit(&format!(
        "steps:
           wide: {{uses: noop, with: {{text: {text}}}, sweep: {{n: [0, 1, 2]}}}}
           last: {{after: [wide], {}}}",
        team.held("last")
    ));
    team.started("last", 1);
    let rows = "select task as row from millrace.tasks union all select output from millrace.cache";
    assert_eq!(
        team.postgres.query(&format!(
            "select max(length(row::text)) < 2000 from ({rows}) as rows"
        )),
        "t"
    );

    team.restart_server();
    team.api
        .check_ends(&team.api.submit("steps: {a: {uses: noop}}"), "succeeded");
    team.api
        .post(&format!("runs/{id}/cancel"), json!({}))
        .is(200);
    team.api.check_ends(&id, "cancelled");
    assert_eq!(
        output(&team, &id, "wide/output?item=1"),
        json!({"n": 1, "text": text})
    );
    assert_eq!(
        output(&team, &id, "wide/output")[2],
        json!({"n": 2, "text": text})
    );
}

#[test]
fn conditions_sweeps_commands_pick_best_and_the_cache_see_long_json_whole() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let text = long_text();
    let copy = r#"cp "$MILLRACE_INPUT_JSON" "$MILLRACE_OUTPUT/output.json"; echo '{"score": 1}' > "$MILLRACE_OUTPUT/metrics.json""#;
    let pipeline = |last: u32| {
        format!(
            "steps:
               source: {{uses: noop, with: {{text: {text}, n: [1, {last}]}}}}
               each: {{uses: noop, sweep: {{n: {{from: source}}}}, if: 'size(steps.source.output.text) == 100000'}}
               never: {{uses: noop, if: 'steps.source.output.n[0] == 0'}}
               copy: {{uses: exec, in: source, cache: true, sweep: {{command: [[sh, -c, {}]]}}}}
               best: {{uses: pick_best, in: copy, with: {{maximize: score}}}}
               gate: {{uses: gate, in: copy, with: {{min: {{score: 0}}}}}}",
            json!(copy)
        )
    };
    for (last, is_cached) in [(2, false), (2, true), (3, false)] {
        let id = team.api.submit(&pipeline(last));
        let run = team.api.check_ends(&id, "succeeded");
        let source = json!({"text": text, "n": [1, last]});
        assert_eq!(
            output(&team, &id, "each/output"),
            json!([{"n": 1}, {"n": last}])
        );
        assert_eq!(run["steps"]["never"]["state"], "skipped");
        assert_eq!(run["steps"]["copy"]["cached"], is_cached);
        assert_eq!(output(&team, &id, "best/output")["output"], source);
        assert_eq!(output(&team, &id, "gate/output"), json!([source]));

        let forecast = team.api.post_yaml("plan", &pipeline(last), None).is(200);
        assert_eq!(
            (
                &forecast["steps"][1]["action"],
                &forecast["steps"][1]["tasks"]
            ),
            (&json!("cached"), &json!(2))
        );
    }
}

#[test]
fn long_json_that_an_earlier_release_kept_with_its_task_still_loads() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps:
           source: {{uses: noop}}
           pause: {{after: [source], {}}}
           last: {{uses: noop, after: [pause], if: 'size(steps.source.output) == 100000'}}",
        team.held("pause")
    ));
    team.started("pause", 1);
    team.postgres.query(
        "update millrace.tasks set task = jsonb_set(task::jsonb, '{output,json}', to_jsonb(repeat('x', 100000)))
         where step = 0",
    );
    team.restart_server();
    team.release("pause");
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["last"]["state"],
        "succeeded"
    );
    assert_eq!(output(&team, &id, "source/output"), long_text());
}

#[test]
fn a_step_whose_long_json_is_gone_fails_and_says_so() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps:
           source: {{uses: noop, with: {{text: {}}}}}
           pause: {{after: [source], {}}}
           last: {{uses: noop, after: [pause], if: 'steps.source.output.text != \"\"'}}",
        long_text(),
        team.held("pause")
    ));
    team.started("pause", 1);
    let object = team
        .postgres
        .query("select objects[1] from millrace.tasks where step = 0");
    std::fs::remove_file(
        team.world
            .home()
            .join("store/objects")
            .join(&object[..2])
            .join(&object[2..]),
    )
    .unwrap();
    team.release("pause");
    let run = team.api.check_ends(&id, "failed");
    assert!(
        run["error"]
            .as_str()
            .unwrap()
            .contains("retry from the step that made it"),
        "{run:#}"
    );
}
