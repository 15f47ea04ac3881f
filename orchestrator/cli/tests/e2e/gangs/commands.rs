//! `exec` as a gang.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Team, World, python, wait_for_death, wait_until};

/// Each rank reports its variables to rank 0, at the address that it was given.
const ROLL_CALL: &str = r#"
import json, os, socket, time
env = os.environ
master, own = (env["MASTER_ADDR"], int(env["MASTER_PORT"])), "{RANK}/{WORLD_SIZE} {LOCAL_RANK}/{LOCAL_WORLD_SIZE}".format(**env)
print("this is rank", env["RANK"], "with threads:", env["OMP_NUM_THREADS"])
if env["RANK"] == "0":
    server = socket.create_server(master)
    others = [server.accept()[0].makefile().read() for _ in range(int(env["WORLD_SIZE"]) - 1)]
    json.dump(sorted([own, *others]), open(env["MILLRACE_OUTPUT"] + "/output.json", "w"))
else:
    while (link := socket.socket()).connect_ex(master):
        time.sleep(0.05)
    link.sendall(own.encode())
"#;

fn roll_call(keys: &str) -> String {
    format!(
        "steps: {{gang: {{uses: exec, {keys}, with: {{command: {}}}}}}}",
        json!([python(), "-c", ROLL_CALL])
    )
}

#[test]
fn millrace_run_starts_a_gang_on_one_machine() {
    let world = World::new();
    let _postgres = world.postgres();
    world.run(&roll_call("workers: 3"), &[]);
    assert_eq!(
        world.output("last/gang"),
        json!(["0/3 0/3", "1/3 1/3", "2/3 2/3"])
    );
    world.run(&roll_call("workers: 1"), &[]);
    assert_eq!(world.output("last/gang"), json!(["0/1 0/1"]));
}

#[test]
fn ranks_on_two_executors_find_rank_0() {
    let team = Team::start(&["--allow-exec"]);
    let _machines = [team.executor(), team.executor()];
    let id = team
        .api
        .submit(&roll_call("workers: 4, resources: {cpu: 2}"));
    team.api.check_ends(&id, "succeeded");

    let client = World::client_of(&team.server);
    let reports: Vec<String> = serde_json::from_value(client.output("last/gang")).unwrap();
    let attempts = team.api.attempts(&id, "gang");
    let seats = reports.iter().enumerate().map(|(rank, report)| {
        let local = report.strip_prefix(&format!("{rank}/4 ")).unwrap();
        assert!(["0/2", "1/2"].contains(&local), "{reports:?}");
        (
            attempts
                .iter()
                .find(|attempt| attempt["rank"] == rank)
                .unwrap()["executor"]
                .to_string(),
            local,
        )
    });
    assert_eq!(
        seats.collect::<BTreeSet<_>>().len(),
        4,
        "no two ranks of an executor share a local rank"
    );
    client
        .millrace(&["logs", &id, "gang"])
        .ok()
        .prints("gang:3 | this is rank 3 with threads: 2");
}

#[test]
fn logs_are_live_and_the_rank_that_fails_is_named_and_stops_the_rest() {
    let team = Team::start(&["--allow-exec"]);
    let _machines = [team.executor(), team.executor()];
    let script = "echo $$ >> rank$RANK; echo hello from $RANK; until [ -e rank$RANK.go ]; do sleep 0.05; done; exit 7";
    let id = team.api.submit(&format!(
        "steps: {{gang: {{workers: 3, resources: {{cpu: 2}}, {}}}}}",
        team.shell(script)
    ));
    let client = World::client_of(&team.server);
    wait_until("a line from every rank", || {
        let log = client.millrace(&["logs", &id, "gang"]).ok().stdout;
        (0..3).all(|rank| log.contains(&format!("gang:{rank} | hello from {rank}")))
    });

    team.release("rank1");
    let error = &team.api.check_ends(&id, "failed")["steps"]["gang"]["error"];
    assert!(
        error.to_string().contains("rank 1") && error.to_string().contains("exited with status 7"),
        "{error}"
    );
    ["rank0", "rank2"]
        .into_iter()
        .for_each(|rank| wait_for_death(team.started(rank, 1)));
}
