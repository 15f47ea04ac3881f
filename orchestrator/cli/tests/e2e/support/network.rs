//! Machines in network namespaces of their own, so that a test can cut the wires between them.

use std::{
    env, fs,
    os::{fd::AsFd, unix::process::CommandExt},
    process::Command,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{Machine, Process, Team, wait_until};

const INSIDE: &str = "MILLRACE_TEST_IN_NAMESPACE";

/// The test's own namespace, which routes between its machines and reaches nothing else.
pub(crate) struct Network(());

/// One machine's connection to the rest.
pub(crate) struct Wire {
    name: String,
    _namespace: Process,
}

impl Network {
    /// For a server that all machines can reach. It is on the namespace's loopback device.
    pub(crate) const SERVER: &str = "10.77.0.1:7878";

    /// Runs the calling test again in a new namespace, and `test` there.
    pub(crate) fn around(test: impl FnOnce(Self)) {
        if env::var_os(INSIDE).is_some() {
            ip("link set lo up");
            ip("address add 10.77.0.1/32 dev lo");
            fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
            return test(Self(()));
        }
        let mut again = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            again.args(["--user", "--map-current-user", "--keep-caps"]);
        }
        again
            .arg("--net")
            .arg(env::current_exe().unwrap())
            .env(INSIDE, "1");
        again.args([
            "--exact",
            std::thread::current().name().unwrap(),
            "--nocapture",
        ]);
        Process::spawn(&mut again).wait().ok().prints("1 passed");
    }

    /// A small executor on machine `number`, from 1.
    pub(crate) fn executor(&self, team: &Team, number: u8) -> (Machine, Wire) {
        let holder = Process::spawn(Command::new("unshare").args(["--net", "sleep", "600"]));
        let pid = holder.id();
        let name = format!("wire{number}");
        let path = format!("/proc/{pid}/ns/net");
        wait_until("a namespace", || {
            fs::read_link(&path).unwrap() != fs::read_link("/proc/self/ns/net").unwrap()
        });
        ip(&format!(
            "link add {name} type veth peer name eth0 netns {pid}"
        ));
        ip(&format!("address add 10.77.{number}.1/24 dev {name}"));
        ip(&format!("link set {name} up"));

        let enter = |command: &mut Command| {
            let namespace = fs::File::open(&path).unwrap();
            let kind = Some(LinkNameSpaceType::Network);
            // SAFETY: between fork and exec this makes one system call, and allocates nothing.
            unsafe {
                command.pre_exec(move || Ok(move_into_link_name_space(namespace.as_fd(), kind)?))
            };
        };
        let address = format!("address add 10.77.{number}.2/24 dev eth0");
        let route = format!("route add default via 10.77.{number}.1");
        for line in ["link set lo up", &address, "link set eth0 up", &route] {
            let mut command = ip_command(line);
            enter(&mut command);
            Process::spawn(&mut command).wait().ok();
        }
        (
            team.small_executor(enter),
            Wire {
                name,
                _namespace: holder,
            },
        )
    }
}

impl Wire {
    /// From now on the machine reaches the server, but no other machine.
    pub(crate) fn cut_from_peers(&self) {
        fs::write(
            format!("/proc/sys/net/ipv4/conf/{}/forwarding", self.name),
            "0",
        )
        .unwrap();
    }

    pub(crate) fn cut(&self) {
        ip(&format!("link set {} down", self.name));
    }
}

fn ip(line: &str) {
    Process::spawn(&mut ip_command(line)).wait().ok();
}

fn ip_command(line: &str) -> Command {
    let mut command = Command::new("ip");
    command.args(line.split(' '));
    command
}
