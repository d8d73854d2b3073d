//! `endmqm`.

use std::ffi::OsString;
use std::fs::File;
use std::process::ExitCode;
use std::time::Duration;

use baton_client::admin::StopMode;

use super::exit::{Ending, Exit, NOT_AVAILABLE};
use super::flags::Syntax;
use super::home::Home;
use crate::context::with_connection;
use crate::target::as_owner_of;

static ENDMQM: Syntax = Syntax {
    usage: "endmqm [-z] [-c | -w | -i | -p] [-t Seconds] QMgrName",
    misuse: Exit::BAD_ARGUMENT,
    most_operands: 1,
    working: "-z -c -w -i -p -t= -tp=",
    without_effect: &[
        ("-r", "each client's own settings say whether it reconnects"),
        ("-s", "any standby takes over"),
    ],
    refused: &[("-x", "stop a standby with `baton stop --url ITS-ADDRESS`")],
};

pub fn endmqm(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = ENDMQM.parse(words)?;
    let manner = arguments.one_of(&["-c", "-w", "-i", "-p"])?;
    let limit = arguments.number(arguments.one_of(&["-t", "-tp"])?.unwrap_or("-t"))?;
    let (mode, how) = match (manner, limit) {
        (Some("-i" | "-p"), _) => (StopMode::Immediate, "immediately"),
        (_, Some(seconds)) => (StopMode::QuiesceWithin(Duration::from_secs(seconds)), "normally"),
        _ => (StopMode::Quiesce, "normally"),
    };
    let waits = limit.is_some() || manner.is_some_and(|flag| flag != "-c");

    let home = Home::existing(arguments.manager()?)?;
    let turn = home.take_turn(File::lock_shared)?;
    if !home.is_running()? {
        return Err(Exit::new(Exit::STOPPED, NOT_AVAILABLE));
    }
    // A full disk must not prevent a stop.
    let _ = home.note_ended(Some(how));
    drop(turn);
    if waits {
        arguments.say(format_args!("Waiting for queue manager '{}' to end.", home.name));
    }
    stop(&home, mode, waits).inspect_err(|_| drop(home.note_ended(None)))?;
    arguments.say(match waits {
        true => format!("IBM MQ queue manager '{}' ended.", home.name),
        false => "Quiesce request accepted. The queue manager will stop when all outstanding \
                  work is complete."
            .to_owned(),
    });
    Ok(ExitCode::SUCCESS)
}

pub fn stop(home: &Home, mode: StopMode, waits: bool) -> Ending {
    let asked = crate::block_on(async {
        // A standby would otherwise send it on to the active node.
        let this_node = as_owner_of(&home.data())?.any_role(true);
        let asking = with_connection(this_node, async |client| match waits {
            true => Ok(client.admin().stop_and_wait(mode).await?),
            false => Ok(client.admin().stop(mode).await?),
        });
        asking.await
    });
    match asked {
        Err(failure) if !ends_by_itself(home)? => Err(failure.into()),
        _ if waits => {
            let ended = home.data_lock()?.map_or(Ok(()), |lock| lock.lock_shared());
            ended.map_err(Exit::cannot("lock", &home.data()))
        }
        _ => Ok(()),
    }
}

/// An earlier request may have been just about to end it.
fn ends_by_itself(home: &Home) -> Ending<bool> {
    for _ in 0..20 {
        if let Some(_turn) = home.try_turn()?
            && !home.is_running()?
        {
            return Ok(true);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(false)
}
