//! Workers that get, put and commit: scenarios E1, E8, T and S.
//!
//! Each result goes to the back of the queue that the workers read. So the input never runs dry,
//! and every result is checked when it comes round.

use std::rc::Rc;

use baton_client::{Client, Consumer, ConsumerOptions, Message, Producer, UnitOfWork};

use super::Result;
use super::ledger::Ledger;
use super::run::{Run, Tasks, Window};

/// The depth of the work queue: well above what all the workers prefetch.
const CIRCULATING: usize = 1024;
const PREFETCH: u32 = 32;
/// The `turn` of the queue in scenario S.
pub const TURN: u32 = 100;
const TOKEN_BYTES: usize = 8;

/// A queue that one worker has open for both input and output.
struct Ring {
    input: Consumer,
    output: Producer,
}

impl Ring {
    async fn open(client: &Client, queue: &str, prefetch: u32) -> Result<Self> {
        let input = client.consumer_with(queue, ConsumerOptions::new().prefetch(prefetch)).await?;
        Ok(Self { input, output: client.producer(queue).await? })
    }

    async fn get(&self, unit: &UnitOfWork) -> Result<Message> {
        Ok(unit.accept(self.input.next().await?)?)
    }
}

pub async fn get_put_commit(run: &Rc<Run>, workers: usize) -> Result<Window> {
    preload(run, &run.queues.work, &run.ledger, CIRCULATING).await?;
    let mut opened = Vec::new();
    for _ in 0..workers {
        let client = run.connect().await?;
        opened.push((Ring::open(&client, &run.queues.work, PREFETCH).await?, client));
    }
    let mut tasks = Tasks::new();
    for (work, client) in opened {
        tasks.spawn_local(compete(run.clone(), client, work));
    }
    let window = run.time(tasks).await?;
    run.sweep(&run.queues.work, &run.ledger, false).await?;
    Ok(window)
}

pub async fn token_pattern(run: &Rc<Run>, workers: usize) -> Result<Window> {
    // The token is numbered anew at each turn, so a second one cannot go unnoticed.
    let tokens = Rc::new(Ledger::new(TOKEN_BYTES, true));
    preload(run, &run.queues.work, &run.ledger, CIRCULATING).await?;
    preload(run, &run.queues.token, &tokens, 1).await?;
    let mut opened = Vec::new();
    for _ in 0..workers {
        let client = run.connect().await?;
        let token = Ring::open(&client, &run.queues.token, 0).await?;
        opened.push((token, Ring::open(&client, &run.queues.work, 0).await?, client));
    }
    let mut tasks = Tasks::new();
    for (token, work, client) in opened {
        tasks.spawn_local(take_turns(run.clone(), tokens.clone(), client, token, work));
    }
    let window = run.time(tasks).await?;
    run.sweep(&run.queues.work, &run.ledger, true).await?;
    run.sweep(&run.queues.token, &tokens, true).await?;
    Ok(window)
}

pub async fn strict_order(run: &Rc<Run>, workers: usize) -> Result<Window> {
    preload(run, &run.queues.strict, &run.ledger, CIRCULATING).await?;
    let mut opened = Vec::new();
    for _ in 0..workers {
        let client = run.connect().await?;
        // Credit is topped up by halves, and must never fall short of a turn.
        opened.push((Ring::open(&client, &run.queues.strict, 2 * TURN).await?, client));
    }
    let mut tasks = Tasks::new();
    for (work, client) in opened {
        tasks.spawn_local(commit_each_turn(run.clone(), client, work));
    }
    let window = run.time(tasks).await?;
    run.sweep(&run.queues.strict, &run.ledger, true).await?;
    Ok(window)
}

async fn commit_each_turn(run: Rc<Run>, client: Client, work: Ring) -> Result<()> {
    while !run.is_stopping() {
        let unit = client.begin().await?;
        for _ in 0..TURN {
            run.ledger.receive_in_order(&work.get(&unit).await?)?;
            unit.put(&work.output, run.ledger.issue()).await?;
        }
        unit.commit().await.into_result()?;
        (0..TURN).for_each(|_| run.count_confirmed());
    }
    Ok(client.close().await?)
}

async fn compete(run: Rc<Run>, client: Client, work: Ring) -> Result<()> {
    while !run.is_stopping() {
        let unit = client.begin().await?;
        run.ledger.receive(&work.get(&unit).await?)?;
        unit.put(&work.output, run.ledger.issue()).await?;
        unit.commit().await.into_result()?;
        run.count_confirmed();
    }
    Ok(client.close().await?)
}

async fn take_turns(
    run: Rc<Run>,
    tokens: Rc<Ledger>,
    client: Client,
    token: Ring,
    work: Ring,
) -> Result<()> {
    while !run.is_stopping() {
        let unit = client.begin().await?;
        let turn = tokens.receive(&token.get(&unit).await?);
        turn.map_err(|error| format!("on the token queue, {error}"))?;
        unit.put(&token.output, tokens.issue()).await?;
        run.ledger.receive_in_order(&work.get(&unit).await?)?;
        unit.put(&work.output, run.ledger.issue()).await?;
        unit.commit().await.into_result()?;
        run.count_confirmed();
    }
    Ok(client.close().await?)
}

async fn preload(run: &Run, queue: &str, ledger: &Ledger, messages: usize) -> Result<()> {
    let client = run.connect().await?;
    let producer = client.producer(queue).await?;
    let mut confirmations = Vec::new();
    for _ in 0..messages {
        confirmations.push(producer.start_put(ledger.issue()).await?);
    }
    for confirmation in confirmations {
        confirmation.await?;
    }
    Ok(client.close().await?)
}
