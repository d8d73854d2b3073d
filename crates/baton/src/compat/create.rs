//! `crtmqm` and `dltmqm`.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;

use baton_client::admin::StopMode;
use baton_compat::{Report, Verdict, mqsc};
use baton_platform::files::DirBuilderExt;
use baton_server::Rehearsal;

use super::exit::{Ending, Exit};
use super::flags::{Arguments, Syntax};
use super::home::{self, Home, acquired};
use super::{start, stop};

static CRTMQM: Syntax = Syntax {
    usage: "crtmqm [-q] [-z] [-c Text] [-p Port] [-u DeadQ] [-d DefXmitQ] [-h MaxHandles] \
            [-t TrigInt] [-x MaxUMsgs] [-ic Path] QMgrName",
    misuse: Exit::BAD_ARGUMENT,
    most_operands: 1,
    working: "-q -z -c= -p= -u= -d= -h= -t= -x= -ic=",
    without_effect: &[
        ("-lc -ll -lla -lln -lf= -lp= -ls=", "the journal grows and shrinks by itself"),
        ("-ld= -md=", "the journal and the data are kept under MQ_DATA_PATH"),
        ("-g= -oa=", "rights come only from grants"),
        ("-ii= -iv=", "there is no qm.ini; edit baton.toml"),
        ("-sa -sax -si -ss", "nothing is started with the system"),
    ],
    refused: &[("-lr= -sx -sxs -rr= -fs=", "replicate with `baton serve --node N --replicas ...`")],
};

static DLTMQM: Syntax = Syntax {
    usage: "dltmqm [-z] QMgrName",
    misuse: Exit::BAD_ARGUMENT,
    most_operands: 1,
    working: "-z",
    without_effect: &[],
    refused: &[],
};

const LISTENER: &str = "SYSTEM.LISTENER.TCP.1";

pub fn crtmqm(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = CRTMQM.parse(words)?;
    let home = Home::of(arguments.manager()?)?;
    let (config, script) = (config(&home, &arguments)?, script(&arguments)?);
    rehearse(&home, &script)?;

    let (root, mut private) = (home::root()?, DirBuilder::new());
    private.mode(0o700).recursive(true).create(&root).map_err(Exit::cannot("create", &root))?;
    match private.recursive(false).create(&home.directory) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(Exit::new(Exit::EXISTS, "AMQ8110E: IBM MQ queue manager already exists."));
        }
        created => created.map_err(Exit::cannot("create", &home.directory))?,
    }
    // Half a queue manager would keep the command from being tried again.
    furnish(&home, &config, &script).inspect_err(|_| drop(fs::remove_dir_all(&home.directory)))?;
    if arguments.has("-q") {
        home.set_default(true)?;
    }
    arguments.say(format_args!("IBM MQ queue manager '{}' created.", home.name));
    arguments.say(format_args!("Directory '{}' created.", home.directory.display()));
    arguments.say("Setup completed.");
    if arguments.has("-p") {
        let config = home.config();
        CRTMQM
            .note(format_args!("only this host can connect; see `listen` in {}", config.display()));
    }
    Ok(ExitCode::SUCCESS)
}

fn config(home: &Home, arguments: &Arguments) -> Ending<String> {
    let mut text = format!(
        "# Read by strmqm. It may have any setting of `baton serve`, but strmqm always uses\n\
         # this name and data. To keep the data elsewhere, make `data` a symbolic link.\n\
         name = \"{}\"\n\
         data = \"data\"\n\
         # Port 0 is any free one. Listeners that MQSC defines take their host from here, so\n\
         # \"0.0.0.0:0\" opens them to other hosts.\n\
         listen = \"127.0.0.1:0\"\n\
         http = \"127.0.0.1:0\"\n",
        home.name
    );
    if let Some(path) = arguments.value("-ic")? {
        let missing = |error| CRTMQM.misused(format_args!("-ic: cannot find {path}: {error}"));
        // Links are kept, since a deployment may point one at its next version.
        let path = fs::metadata(path).and_then(|_| std::path::absolute(path)).map_err(missing)?;
        text += &format!("init = {}\n", serde_json::Value::from(path.to_string_lossy()));
    }
    Ok(text)
}

/// The flags that are attributes, as MQSC.
fn script(arguments: &Arguments) -> Ending<String> {
    let mut script = String::new();
    for (flag, attribute) in [("-c", "DESCR"), ("-d", "DEFXMITQ"), ("-u", "DEADQ")] {
        if let Some(text) = arguments.value(flag)? {
            if text.contains(char::is_control) {
                return Err(CRTMQM.misused(format_args!("{flag} has a control character")));
            }
            script += &format!("ALTER QMGR {attribute}('{}')\n", text.replace('\'', "''"));
        }
    }
    for (flag, attribute) in [("-h", "MAXHANDS"), ("-t", "TRIGINT"), ("-x", "MAXUMSGS")] {
        if let Some(number) = arguments.number::<u32>(flag)? {
            script += &format!("ALTER QMGR {attribute}({number})\n");
        }
    }
    if let Some(port) = arguments.number::<std::num::NonZeroU16>("-p")? {
        script += &format!("DEFINE LISTENER({LISTENER}) TRPTYPE(TCP) PORT({port}) CONTROL(QMGR)\n");
    }
    Ok(script)
}

/// Finds a bad value before anything is made, and tells of attributes that differ here.
fn rehearse(home: &Home, script: &str) -> Ending {
    let (mut rehearsal, mut report) = (Rehearsal::new(&home.name, 0), Report::default());
    let manager = &mut |request| rehearsal.ask(request);
    mqsc::run_script(manager, "", script, &mut io::sink(), &mut report)
        .map_err(Exit::unexpected)?;
    if let Some(error) = report.of(Verdict::Error).next() {
        return Err(CRTMQM.misused(error.text.trim_end_matches('.')));
    }
    for finding in report.findings().iter().filter(|it| it.verdict != Verdict::Works) {
        let (verdict, text) = (finding.verdict.title(), finding.text.trim_end_matches('.'));
        CRTMQM.note(format_args!("{}: {text}", verdict.to_lowercase()));
    }
    Ok(())
}

fn furnish(home: &Home, config: &str, script: &str) -> Ending {
    home::write(&home.config(), config)?;
    if !script.is_empty() {
        let path = home.directory.join("created.mqsc");
        home::write(&path, script)?;
        let mut server = start::launch(home, Some(&path))?;
        let stopped =
            stop::stop(home, StopMode::Immediate, true).inspect_err(|_| drop(server.kill()));
        server.wait().map_err(Exit::unexpected)?;
        stopped?;
    }
    home.note_ended(Some("immediately"))?;
    home.mark_made()
}

pub fn dltmqm(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = DLTMQM.parse(words)?;
    let home = Home::existing(arguments.manager()?)?;
    let _turn = home.take_turn(File::lock)?;
    // While it is held, not even `baton serve` can start there.
    let lock = home.data_lock()?;
    if let Some(lock) = &lock
        && !acquired(lock.try_lock(), &home.data())?
    {
        let line = "AMQ8041S: The queue manager cannot be deleted because it is running.";
        return Err(Exit::new(Exit::RUNNING, line));
    }
    if home.is_default() {
        home.set_default(false)?;
    }
    // The data goes before the mark, so that a deletion that fails can be tried again.
    remove_all(&home.data())?;
    remove_all(&home.directory)?;
    arguments.say(format_args!("IBM MQ queue manager '{}' deleted.", home.name));
    Ok(ExitCode::SUCCESS)
}

fn remove_all(directory: &Path) -> Ending {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Exit::cannot("remove", directory)),
    }
}
