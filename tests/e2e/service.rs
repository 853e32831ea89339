//! `a2z service`, with its units in a folder of the test's own.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::{Process, Site, a2z, names_in};
use std::{fs, path::Path, process::Command};

const AWKWARD: &str = r#"販売 100%n $HOME ${X} "a" 'b' \n"#;

fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[test]
fn flags_are_checked_and_variables_and_relative_paths_are_written_out() {
    let place = tempfile::tempdir().unwrap();
    let print = |flags: &[&str]| {
        let variables =
            [("A2Z_TIMEOUT", "45"), ("A2Z_MAX_REQUEST", "1"), ("A2Z_ACCESS_LOG", "yes"), ("A2Z_DB", "Hush")];
        outcome(a2z().current_dir(&place).args(["service", "install", "--print"]).args(flags).envs(variables))
    };
    let unit = print(&["coordinator", "--max-request", "7", "--log-level", "warn", "--user", "web"]).unwrap();
    let data = format!("\"--data={}/a2z-data\"", place.path().canonicalize().unwrap().display());
    for part in [&data, "--timeout=45", "--max-request=7", "--access-log", "--log-level=warn", "User=web", "A2Z_DB is"]
    {
        assert!(unit.contains(part), "{part} in {unit}");
    }
    assert!(!unit.contains("Hush") && !unit.contains("--user") && names_in(place.path()).is_empty());
    assert!(!print(&["coordinator"]).unwrap().contains("User=root"));
    assert!(print(&["node", "--letter", "Z"]).unwrap_err().contains("node-token"));
    assert!(print(&["coordinator", "--name", "../a"]).unwrap_err().contains("--name"));
    assert!(print(&["coordinator", "--user", "a\nb"]).unwrap_err().contains("--user"));
}

#[test]
fn etcds_flags_are_carried_and_its_files_are_checked_but_not_copied() {
    let place = tempfile::tempdir().unwrap();
    let (folder, files) =
        (place.path().canonicalize().unwrap(), ["etcd-ca", "etcd-cert", "etcd-key", "etcd-user-file"]);
    let print = || {
        let mut command = a2z();
        command.current_dir(&folder).args(["service", "install", "coordinator", "--print", "--advertise", "web1"]);
        command.envs([("A2Z_ETCD", "https://e1:2379,https://e2:2379"), ("A2Z_ETCD_PREFIX", "east")]);
        outcome(command.args(files.map(|name| format!("--{name}={name}.txt"))))
    };
    let file = |name| folder.join(format!("{name}.txt"));
    files.into_iter().for_each(|name| fs::write(file(name), "a2z:Hush").unwrap());
    let unit = print().unwrap();
    let flags = ["--etcd=https://e1:2379", "--etcd=https://e2:2379", "--etcd-prefix=east", "--advertise=web1"];
    for flag in flags.map(String::from).into_iter().chain(files.map(|it| format!("--{it}={}", file(it).display()))) {
        assert!(unit.contains(&format!("\"{flag}\"")), "{flag} in {unit}");
    }
    assert!(!unit.contains("Hush") && !unit.contains("A2Z_ETCD"), "{unit}");
    for name in files {
        fs::rename(file(name), file("away")).unwrap();
        assert!(print().unwrap_err().contains(&format!("{name}.txt")), "{name}");
        fs::rename(file("away"), file(name)).unwrap();
    }
}

#[test]
#[ignore = "needs systemd's tools"]
fn the_unit_is_valid_and_its_command_serves() {
    let site = Site::start(&[]);
    projects::lab(&site.path(AWKWARD), "Lab");
    let service = |arguments: &[&str]| {
        let variables = [("A2Z_COORDINATOR", &*site.link), ("A2Z_TOKEN_FILE", "data/node-token")];
        outcome(
            a2z()
                .current_dir(site.path(""))
                .arg("service")
                .args(arguments)
                .arg("--root")
                .arg(site.path("image"))
                .envs(variables),
        )
    };
    let install = || service(&["install", "node", "--letter", "ｚ", "--projects", AWKWARD]);
    install().and_then(|_| install()).unwrap();
    let units = site.path("image/etc/systemd/system");
    let file = units.join("a2z-node.service");
    assert_eq!(names_in(&units.join("multi-user.target.wants")), ["a2z-node.service"]);
    assert_eq!(outcome(Command::new("systemd-analyze").arg("verify").arg(&file)).unwrap(), "");

    // systemd's own reading of the line, which it prints quoted for a shell. It reads `$$` only as it starts a program.
    let dump =
        outcome(Command::new("systemd-analyze").arg("verify").arg(&file).env("SYSTEMD_LOG_LEVEL", "debug")).unwrap();
    let line =
        dump.lines().find_map(|line| line.trim().strip_prefix("Command Line: ")).unwrap().replace(r"\$\$", r"\$");
    let _node = Process::start(Command::new("sh").current_dir(Path::new("/")).args(["-c", &format!("exec {line}")]));
    site.wait_for_state("Z", "alive");
    assert_eq!(site.get(ECHO).by(), (200, "Z"));

    service(&["uninstall", "node"]).unwrap();
    assert!(!file.exists() && names_in(&units.join("multi-user.target.wants")).is_empty());
    assert!(service(&["uninstall", "node"]).unwrap_err().contains("--name"));
    fs::create_dir_all(&units).and_then(|()| fs::write(&file, "[Unit]\n")).unwrap();
    assert!(install().unwrap_err().contains("not written by a2z") && service(&["uninstall", "node"]).is_err());
}
