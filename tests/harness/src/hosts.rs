//! A second host on this machine: a network namespace joined to ours by a virtual cable. Needs Linux and root.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

pub struct Host {
    name: String,
    /// Our address, as the host reaches it.
    pub near: String,
    /// The host's address.
    pub far: String,
}

fn run(line: &str) {
    crate::process::succeed(Command::new("sh").args(["-ec", line]));
}

impl Host {
    pub fn create() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let (process, index) = (std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        // 198.18.0.0/15 is set aside for testing networks (RFC 2544).
        let [near, far] = [1, 2].map(|end| format!("198.18.{}.{}", process % 256, 4 * index + end));
        let name = format!("a2z{process}x{index}");
        run(&format!(
            "ip netns add {name}; ip link add {name} type veth peer name cable netns {name}
             ip addr add {near}/30 dev {name}; ip link set {name} up
             ip -n {name} addr add {far}/30 dev cable; ip -n {name} link set cable up; ip -n {name} link set lo up"
        ));
        Self { name, near, far }
    }

    /// The same command, run on the host.
    pub fn wrap(&self, command: &Command) -> Command {
        let mut wrapped = Command::new("ip");
        wrapped.args(["netns", "exec", &self.name]).arg(command.get_program()).args(command.get_args());
        wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.get_current_dir().map(|folder| wrapped.current_dir(folder));
        wrapped
    }

    /// Drops every packet both ways, and tells neither end.
    pub fn cut_off(&self) {
        let chain = "{ type filter hook prerouting priority 0; policy drop; }";
        let chains = format!("chain inward {chain}; chain outward {};", chain.replace("prerouting", "postrouting"));
        run(&format!("ip netns exec {} nft 'table inet cut {{ {chains} }}'", self.name));
    }

    pub fn reconnect(&self) {
        run(&format!("ip netns exec {} nft delete table inet cut", self.name));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        run(&format!("ip link del {0}; ip netns del {0}", self.name));
    }
}
