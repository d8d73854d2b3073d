//! `dspmq`.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use baton_compat::{Manager, ask};
use baton_model::admin::{AdminReply, AdminRequest, Role, RunState, Status};

use super::exit::Ending;
use super::flags::Syntax;
use super::home::Home;
use crate::estate::Remote;
use crate::output;
use crate::target::as_owner_of;

static DSPMQ: Syntax = Syntax {
    usage: "dspmq [-m QMgrName] [-o status | default | standby | installation | all] [-s] [-x] \
            [-a] [-n]",
    misuse: 36,
    most_operands: 0,
    working: "-m= -o= -s -x -a -n",
    without_effect: &[("-c -g", "the status is always shown")],
    refused: &[],
};

const PARTS: [&str; 4] = ["status", "default", "standby", "installation"];
const NAME_COLUMNS: usize = 57;
const PATIENCE: Duration = Duration::from_secs(2);

pub fn dspmq(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = DSPMQ.parse(words)?;
    let mut asked = Vec::from_iter(arguments.values("-o").map(str::to_lowercase));
    if let Some(other) = asked.iter().find(|it| *it != "all" && !PARTS.contains(&it.as_str())) {
        return Err(DSPMQ.misused(format_args!("-o {other} is not supported")));
    } else if asked.is_empty() || arguments.has("-s") {
        asked.push("status".to_owned());
    }
    let homes = match arguments.value("-m")? {
        Some(name) => vec![Home::find(name).ok_or_else(Home::bad_name)?],
        None => Home::all()?,
    };
    // `-n` is for scripts: IBM does not translate the words then, and gives them in capitals.
    let word = |text: &str| if arguments.has("-n") { text.to_uppercase() } else { text.to_owned() };
    for home in homes {
        let status = status(&home)?;
        let is_ended = status.starts_with("Ended");
        if is_ended && arguments.has("-a") {
            continue;
        }
        let mut line = format!("{:NAME_COLUMNS$}", format!("QMNAME({})", home.name));
        for part in
            PARTS.into_iter().filter(|part| asked.iter().any(|it| it == part || it == "all"))
        {
            line += &match part {
                "status" => format!(" STATUS({})", word(&status)),
                "default" => {
                    format!(" DEFAULT({})", word(if home.is_default() { "yes" } else { "no" }))
                }
                "standby" if is_ended => format!(" STANDBY({})", word("Not applicable")),
                "standby" if permits_standby(&home) => format!(" STANDBY({})", word("Permitted")),
                "standby" => format!(" STANDBY({})", word("Not permitted")),
                _ => installation(),
            };
        }
        if arguments.has("-x") && !is_ended {
            let mode = word(if status.ends_with("standby") { "Standby" } else { "Active" });
            let host = baton_platform::host::name();
            line += &format!("\n    INSTANCE({host}) MODE({mode})");
        }
        output::print(&line)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn status(home: &Home) -> Ending<String> {
    let is_running = match home.try_turn()? {
        Some(_turn) => home.is_running()?,
        None => return Ok("Starting".to_owned()),
    };
    let words = match is_running.then(|| ask_status(home)) {
        None => return Ok(format!("Ended {}", home.how_it_ended())),
        Some(Some(Status { role: Role::Standby, .. })) => "Running as standby",
        Some(Some(Status { state: RunState::Running, .. })) => "Running",
        Some(Some(_)) => "Quiescing",
        Some(None) => "Status not available",
    };
    Ok(words.to_owned())
}

fn ask_status(home: &Home) -> Option<Status> {
    let builder = as_owner_of(&home.data()).ok()?.any_role(true).connect_timeout(PATIENCE);
    let mut remote = Remote::connect(builder).ok()?.ok()?;
    ask!(remote, AdminRequest::Status, AdminReply::Status(status) => status).ok()
}

/// Instances that permit one share the data directory's lock.
fn permits_standby(home: &Home) -> bool {
    home.data_lock().ok().flatten().is_some_and(|lock| lock.try_lock_shared().is_ok())
}

fn installation() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let (path, version) = (program.parent().unwrap_or(Path::new("")), env!("CARGO_PKG_VERSION"));
    format!(" INSTNAME(Baton) INSTPATH({}) INSTVER({version})", path.display())
}
