//! `strmqm`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};

use baton_platform::children::detach;

use super::exit::{Ending, Exit};
use super::flags::Syntax;
use super::home::Home;

static STRMQM: Syntax = Syntax {
    usage: "strmqm [-z] [-ic Path] [QMgrName]",
    misuse: Exit::BAD_ARGUMENT,
    most_operands: 1,
    working: "-z -ic=",
    without_effect: &[
        ("-d=", "the log is in baton.log"),
        ("-f", "there is no configuration to rebuild"),
        ("-ii= -iv=", "there is no qm.ini; edit baton.toml"),
        ("-si -ss", "it runs as the user who starts it"),
    ],
    refused: &[
        ("-x", "run each instance with `baton serve --standby`"),
        ("-a -r", "use `baton restore`, or a recovery replica"),
        ("-c -e=", "start it without that flag"),
        ("-ns", "give the services and listeners CONTROL(MANUAL)"),
    ],
};

const LOG_LINES_SHOWN: usize = 20;

pub fn strmqm(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = STRMQM.parse(words)?;
    let home = match arguments.operands.first() {
        Some(name) => Home::existing(name)?,
        None => Home::find_default().ok_or_else(|| {
            Home::bad_name().with_line("There is no default queue manager; `crtmqm -q` makes one.")
        })?,
    };
    let init = arguments.value("-ic")?.map(std::path::absolute).transpose();
    let init = init.map_err(|error| STRMQM.misused(format_args!("-ic: {error}")))?;
    let _turn = home.take_turn(File::lock)?;
    if home.is_running()? {
        return Err(Exit::new(Exit::RUNNING, "IBM MQ queue manager running."));
    }
    arguments.say(format_args!("IBM MQ queue manager '{}' starting.", home.name));
    home.note_ended(None)?;
    // It outlives this process, and then belongs to the system's first.
    drop(launch(&home, init.as_deref())?);
    let version = env!("CARGO_PKG_VERSION");
    arguments
        .say(format_args!("IBM MQ queue manager '{}' started using Baton {version}.", home.name));
    Ok(ExitCode::SUCCESS)
}

/// Runs `baton serve`, and returns once that takes clients.
pub fn launch(home: &Home, init: Option<&Path>) -> Ending<Child> {
    let path = home.directory.join("baton.log");
    let log = File::options().create(true).append(true).open(&path);
    let log = log.map_err(Exit::cannot("open", &path))?;
    let earlier = log.metadata().map_err(Exit::cannot("measure", &path))?.len();
    let program = std::env::current_exe().map_err(Exit::unexpected)?;

    let mut serve = Command::new(&program);
    detach(&mut serve, "baton").arg("serve").arg("--config").arg(home.config());
    serve.arg("--data").arg(home.data()).arg("--name").arg(&home.name);
    serve.args(init.iter().flat_map(|path| [Path::new("--init"), path]));
    // They would make every queue manager of this shell the same one.
    let variables = std::env::vars_os().map(|(name, _)| name);
    for name in variables.filter(|name| name.as_encoded_bytes().starts_with(b"BATON_")) {
        serve.env_remove(name);
    }
    serve.current_dir(&home.directory);
    serve.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut server = serve.spawn().map_err(Exit::cannot("run", &program))?;

    let output = BufReader::new(server.stdout.take().expect("it is piped"));
    if output.lines().map_while(Result::ok).any(|line| line.contains(" is ready at ")) {
        return Ok(server);
    }
    let status = server.wait().map_err(Exit::unexpected)?;
    let failed = Exit::unexpected(format_args!(
        "The queue manager did not start ({status}). From {}:",
        path.display()
    ));
    Err(last_lines(&path, earlier).iter().fold(failed, Exit::with_line))
}

fn last_lines(path: &Path, from: u64) -> Vec<String> {
    let log = File::open(path).and_then(|mut log| log.seek(SeekFrom::Start(from)).map(|_| log));
    let lines = log.into_iter().flat_map(|log| BufReader::new(log).lines().map_while(Result::ok));
    let mut lines = Vec::from_iter(lines);
    lines.split_off(lines.len().saturating_sub(LOG_LINES_SHOWN))
}
