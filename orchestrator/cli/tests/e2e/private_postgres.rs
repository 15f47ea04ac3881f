use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::support::{MILLRACE, Process, World, is_alive, wait_for, wait_until};

fn socket_folder(world: &World) -> String {
    fs::read_to_string(world.home().join("postgres/keeper.lock")).unwrap()
}

fn parent_of(pid: u32) -> u32 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

fn kill(pid: u32) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn first_commands_at_once_share_one_new_cluster_under_a_long_path() {
    let world = World::bare();
    let home = world.path(&"a long folder's name/".repeat(8));
    let world = world.with_env("MILLRACE_HOME", home);
    let mut commands =
        ["a", "b", "c"].map(|name| world.spawn(&["token", "create", name, "--role", "viewer"]));
    for command in &mut commands {
        command.wait().ok();
    }
    assert_eq!(
        world
            .millrace(&["token", "list", "--json"])
            .ok()
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn it_outlives_the_command_that_started_it_and_stops_after_the_last_is_killed() {
    let world = World::new();
    let mut first = world.server(&["--executors", "0"]);
    let mut second = world.server(&["--executors", "0"]);
    let pid = world.postgres_pid().unwrap();
    let sockets = socket_folder(&world);
    assert_eq!(
        fs::metadata(&sockets).unwrap().permissions().mode() & 0o777,
        0o700
    );

    first.process.kill();
    world.millrace(&["runs"]).ok();
    assert_eq!(world.postgres_pid(), Some(pid));

    second.process.kill();
    wait_until("Postgres to stop", || {
        !is_alive(pid) && !Path::new(&sockets).exists()
    });
    assert_eq!(
        world.postgres_pid(),
        None,
        "it should have shut down cleanly"
    );
}

#[test]
fn it_comes_back_after_a_crash_with_its_data() {
    let world = World::new();
    let share = world.postgres();
    world
        .millrace(&["token", "create", "kept", "--role", "viewer"])
        .ok();
    let crashed = world.postgres_pid().unwrap();
    kill(crashed);
    let restarted = wait_for("a new Postgres", || {
        world.postgres_pid().filter(|&pid| pid != crashed)
    });
    world.millrace(&["token", "list"]).ok().prints("kept");

    let keeper = parent_of(world.postgres_pid().unwrap());
    kill(keeper);
    wait_until("the keeper to die", || !is_alive(keeper));
    world.millrace(&["token", "list"]).ok().prints("kept");
    assert!(!is_alive(restarted));
    drop(share);
}

#[test]
fn a_missing_postgres_is_explained() {
    let missing = |world: World| {
        world
            .with_env("MILLRACE_POSTGRES_BIN", "/nowhere")
            .millrace(&["runs"])
            .exits(1)
    };
    missing(World::bare())
        .says("found none")
        .says("apt-get install postgresql");
}

#[test]
fn a_database_of_an_older_postgres_names_that_versions_package_and_a_way_to_start_afresh() {
    let world = World::bare();
    let data = world.home().join("postgres/cluster/data");
    fs::create_dir_all(&data).unwrap();
    fs::write(data.join("PG_VERSION"), "11\n").unwrap();
    let refusal = world.millrace(&["runs"]).exits(1);
    refusal
        .says("apt-get install postgresql-11")
        .says(&format!("move {} away", data.display()));
    fs::rename(&data, world.path("old")).unwrap();
    world.millrace(&["runs"]).ok();
}

#[test]
fn variables_that_are_meant_for_other_databases_have_no_effect() {
    let variables = [
        ("PGPORT", "1"),
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", "gone.pem"),
        (
            "PGOPTIONS",
            "-c default_transaction_read_only=on -c no_such_setting=1",
        ),
        ("PGHOST", "/nowhere"),
        ("PGUSER", "nobody"),
        ("PGDATABASE", "none"),
        ("PGDATA", "/nowhere"),
    ];
    let world = variables
        .into_iter()
        .fold(World::new(), |world, (name, value)| {
            world.with_env(name, value)
        });
    world.run("steps: {a: {uses: noop}}", &[]);
}

#[test]
fn a_given_database_is_used_in_place_of_a_private_one() {
    let owner = World::new();
    let database = owner.postgres();
    let world = World::bare().with_env("MILLRACE_DATABASE_URL", database.url());
    let run = world.run("steps: {a: {uses: noop}}", &[]);
    assert!(!world.home().join("postgres").exists());
    assert_eq!(owner.status("last").id(), run.id());
}

/// Whoever runs the tests has exercised their own case in every other test.
#[test]
fn it_works_for_a_user_who_is_not_root() {
    let folder = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o777))
        .tempdir_in("/tmp")
        .unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let program = folder.path().join("millrace");
    fs::hard_link(MILLRACE, &program)
        .or_else(|_| fs::copy(MILLRACE, &program).map(drop))
        .unwrap();
    let mut command = std::process::Command::new(&program);
    command
        .arg("runs")
        .current_dir(&folder)
        .env_clear()
        .env("MILLRACE_HOME", folder.path().join("home"));
    command.envs(
        std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "MILLRACE_POSTGRES_BIN"),
    );
    if geteuid().is_root() {
        command.uid(65_534).gid(65_534);
    }
    Process::spawn(&mut command).wait().ok().prints("PIPELINE");
}
