//! A folder and a database for one test's servers.

use crate::common::{Player, ZONEMESH};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;
use zonemesh::server::Serving;

pub const PASSWORD: &str = "the-databases-own-password";

pub struct Site {
    pub store: String,
    pub cluster: Option<Cluster>,
    pub folder: TempDir,
}

impl Site {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path().join("data/world.db").display().to_string();
        Self { store, cluster: None, folder }
    }

    pub fn postgres() -> Self {
        let cluster = Cluster::new();
        let store = format!("postgres://game:{PASSWORD}@127.0.0.1:{}/postgres", cluster.port);
        Self { store, cluster: Some(cluster), folder: tempfile::tempdir().unwrap() }
    }

    /// Another site of the same kind, which mustn't outlive this one.
    pub fn sibling(&self, name: &str) -> Self {
        let Some((server, _)) = self.store.rsplit_once('/').filter(|_| self.cluster.is_some())
        else {
            return Self::sqlite();
        };
        self.sql(&format!("CREATE DATABASE {name}"));
        Self { store: format!("{server}/{name}"), ..Self::sqlite() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn serving(&self) -> Serving {
        let serving = Serving::new(self.path("data")).store(self.store.parse().unwrap());
        serving.bind((Ipv4Addr::LOCALHOST, 0))
    }

    /// The command, with these words and the flags that name this site.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(ZONEMESH);
        command.args(words.split_whitespace()).arg("--data-dir").arg(self.path("data"));
        command.env("ZONEMESH_STORE", &self.store).env("ZONEMESH_RUN_DIR", self.path("running"));
        command
    }

    pub fn run(&self, words: &str) -> Output {
        self.command(words).output().unwrap()
    }

    /// Starts a server, which adds to the [log](Self::log).
    pub fn serve(&self, flags: &str) -> Player {
        self.follow(self.command(&format!("serve --json --bind 127.0.0.1 {flags}")))
    }

    pub fn follow(&self, mut command: Command) -> Player {
        command.stderr(File::options().create(true).append(true).open(self.path("log")).unwrap());
        Player::follow(command)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    /// What `zonemesh store` says.
    pub fn saved(&self) -> Value {
        let output = self.run("store --json");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs statements, and then `meanwhile` with their connection still open.
    pub fn sql_while(&self, statements: &str, meanwhile: impl FnOnce()) {
        sqlx::any::install_default_drivers();
        let scheme = if self.store.contains("://") { "" } else { "sqlite:" };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut connection = runtime.block_on(async {
            let mut connection =
                AnyConnection::connect(&format!("{scheme}{}", self.store)).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
            connection
        });
        meanwhile();
        runtime.block_on(async {
            _ = connection.ping().await;
            connection.close().await.unwrap();
        });
    }

    pub fn sql(&self, statements: &str) {
        self.sql_while(statements, || {});
    }

    /// All that the store holds.
    pub fn contents(&self) -> Vec<u8> {
        let Some(cluster) = &self.cluster else { return std::fs::read(&self.store).unwrap() };
        let dump = cluster.run("pg_dump", &["--data-only", &self.store]);
        // These lines have a key that is new in each dump.
        let lines = dump.lines().filter(|line| !line.contains("restrict "));
        lines.collect::<String>().into()
    }
}

/// A PostgreSQL server on a free port, which stops when this is dropped.
pub struct Cluster {
    folder: TempDir,
    port: u16,
}

impl Cluster {
    fn new() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { folder: tempfile::tempdir().unwrap(), port };
        std::fs::set_permissions(&cluster.folder, PermissionsExt::from_mode(0o777)).unwrap();
        std::fs::write(cluster.folder.path().join("password"), PASSWORD).unwrap();
        cluster.run(
            "initdb",
            &["-D", "db", "-U", "game", "-A", "scram-sha-256", "--pwfile", "password", "-N"],
        );
        cluster.start();
        cluster
    }

    pub fn start(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k ''", self.port);
        self.run("pg_ctl", &["start", "-D", "db", "-l", "log", "-o", &options]);
    }

    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "-D", "db", "-m", "fast"]);
    }

    /// Debian keeps the programs off the path, and they refuse to run as root.
    fn command(&self, program: &str, args: &[&str]) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let program =
            versions.map(|it| it.path().join("bin").join(program)).max().unwrap_or(program.into());
        let is_root = self.folder.path().metadata().unwrap().uid() == 0;
        let mut command = Command::new(if is_root { Path::new("runuser") } else { &program });
        if is_root {
            command.args(["-u", "postgres", "--"]).arg(&program);
        }
        command.args(args).current_dir(&self.folder);
        command
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(program, args).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = self.command("pg_ctl", &["stop", "-D", "db", "-m", "immediate"]).output();
    }
}
