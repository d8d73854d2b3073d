//! Everything that this crate promises its users, with its types. If this no longer compiles, their
//! programs will not either: once released, a line here is never changed or removed.

#![allow(
    dead_code,
    clippy::extra_unused_lifetimes,
    clippy::needless_lifetimes,
    clippy::unused_unit
)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::ops::Deref;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use baton_client::admin::{
    Admin, BranchState, BranchStatus, BridgeStatus, ConnectionStatus, Decision, DeleteOptions,
    Grant, GroupMembers, HaltStatus, Login, NO_ATTRIBUTES, Object, Peer, Principal, QueueStatus,
    Removed, ResumeAction, Right, Rights, Role, RunState, Settings, Status, StopMode,
    SubscriptionStatus, TopicStatus, UnitStatus, UserStatus,
};
use baton_client::token::{
    self, Answer, Ending, Event, HandlerError, MARKER, PAUSE, RESUME, Response, STOP, Summary,
    TokenStatus, TokenWorker, Vitals, Work, Worker, WorkerState,
};
use baton_client::{
    Array, Backup, Body, BodyKind, Branches, Browser, Bytes, Client, ClientBuilder, Commit,
    CommitOutcome, Confirmation, Consumer, ConsumerOptions, DEAD_LETTER_QUEUE, DeadLetter,
    Delivery, Described, Destination, Download, Error, ErrorKind, Message, MoveOptions, Origin,
    Producer, Properties, ReasonCode, Reconnect, Refusal, Report, ReportData, Result, SendPassword,
    Subscription, Symbol, Timestamp, UNDELIVERED_QUEUE, UnitOfWork, Upload, Value, ValueType, Vote,
    Wait, Xid,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};

/// `only` lists an enum that can never gain a variant.
macro_rules! types {
    ($($name:ident $(<$life:lifetime>)? {
        is { $($bounds:tt)* }
        $(fields { $($field:tt: $field_type:ty,)* })?
        $(variants { $($variants:tt)* })?
        $(only { $($only:ident $(($only_type:ty))?,)* })?
        $(methods { $($methods:tt)* })?
    })*) => {$(const _: () = {
        fn has_bounds<'a, T: $($bounds)*>() {}
        fn parts<'a>(this: $name $(<$life>)?) {
            has_bounds::<$name $(<$life>)?>();
            $($(let _: $field_type = this.$field;)*)?
            $(variants! { $name $($variants)* })?
            $(
                variants! { $name $($only $(($only_type))?,)* }
                match this { $($name::$only { .. } => {})* }
            )?
            let _ = &this;
        }
        $(functions! { $name $($methods)* })?
    };)*};
}

macro_rules! variants {
    ($name:ident $($variant:ident $(($type:ty))?,)*) => {
        $(let _: $name = $name::$variant $((any::<$type>()))?;)*
    };
}

/// The future of an `async fn` must be `Send`.
macro_rules! functions {
    ($owner:ident) => {};
    ($owner:ident fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?; $($rest:tt)*) => {
        fn $name<'a>($($argument: $type),*) $(-> $output)? {
            $owner::$name($($argument),*)
        }
        functions! { $owner $($rest)* }
    };
    ($owner:ident async fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty; $($rest:tt)*) => {
        async fn $name<'a>($($argument: $type),*) -> $output {
            sendable($owner::$name($($argument),*)).await
        }
        functions! { $owner $($rest)* }
    };
}

fn any<T>() -> T {
    unreachable!("these functions are only compiled")
}

fn sendable<F: Send>(future: F) -> F {
    future
}

types! {
    Array {
        is { Debug + Send + Sync + Clone + PartialEq }
        methods {
            fn new(item_type: ValueType, items: Vec<Value>) -> Option<Array>;
            fn described_by(this: Array, descriptor: impl Into<Value>) -> Array;
            fn descriptors(this: &'a Array) -> &'a [Value];
            fn item_type(this: &Array) -> ValueType;
            fn items(this: &'a Array) -> &'a [Value];
            fn into_items(this: Array) -> Vec<Value>;
        }
    }

    Backup {
        is { Debug + Send + Sync }
        methods {
            async fn next(this: &mut Backup) -> Result<Option<Bytes>>;
        }
    }

    Body {
        is { Debug + Send + Sync + Clone + Default + PartialEq }
        only {
            None, Data(Vec<Bytes>), Sequence(Vec<Vec<Value>>), Value(Value),
        }
    }

    BodyKind {
        is { Debug + Send + Sync + Copy + Eq }
        only {
            Bytes, Text, Other,
        }
    }

    Branches {
        is { Debug + Send + Sync + Clone }
        methods {
            async fn commit(this: &Branches, xid: &Xid) -> Result<()>;
            async fn rollback(this: &Branches, xid: &Xid) -> Result<()>;
            async fn forget(this: &Branches, xid: &Xid) -> Result<()>;
            async fn recover(this: &Branches) -> Result<Vec<Xid>>;
        }
    }

    Browser {
        is { Debug + Send + Sync }
        methods {
            async fn next(this: &mut Browser) -> Result<Option<Message>>;
            async fn get(
                this: &mut Browser, wait: impl Into<Wait> + Send
            ) -> Result<Option<Message>>;
            async fn get_stream(
                this: &mut Browser, wait: impl Into<Wait> + Send
            ) -> Result<Option<Download>>;
            async fn collect(this: Browser) -> Result<Vec<Message>>;
            async fn close(this: Browser) -> Result<()>;
        }
    }

    Client {
        is { Debug + Send + Sync + Clone }
        methods {
            async fn backup(this: &Client) -> Result<Backup>;
            async fn connect(url: &str) -> Result<Client>;
            fn builder(url: &str) -> ClientBuilder;
            async fn put(
                this: &Client, queue: &str, message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn publish(
                this: &Client, topic: &str, message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn get(
                this: &Client, queue: &str, wait: impl Into<Wait> + Send
            ) -> Result<Option<Message>>;
            async fn browse(this: &Client, queue: &str) -> Result<Browser>;
            async fn browse_matching(this: &Client, queue: &str, selector: &str) -> Result<Browser>;
            async fn producer(this: &Client, queue: &str) -> Result<Producer>;
            async fn publisher(this: &Client, topic: &str) -> Result<Producer>;
            async fn consumer(this: &Client, queue: &str) -> Result<Consumer>;
            async fn consumer_with(
                this: &Client, queue: &str, options: ConsumerOptions
            ) -> Result<Consumer>;
            async fn temporary_queue(this: &Client) -> Result<Consumer>;
            async fn temporary_queue_with(
                this: &Client, options: ConsumerOptions
            ) -> Result<Consumer>;
            async fn temporary_topic(this: &Client) -> Result<Consumer>;
            async fn begin(this: &Client) -> Result<UnitOfWork>;
            fn admin(this: &Client) -> Admin;
            fn client_id(this: &'a Client) -> &'a str;
            fn manager_name(this: &Client) -> String;
            fn is_connected(this: &Client) -> bool;
            async fn connected(this: &Client) -> Result<()>;
            async fn ended(this: &Client) -> Error;
            async fn close_queue(this: &Client, queue: &str) -> Result<()>;
            async fn close(this: &Client) -> Result<()>;
            fn discover(manager: Option<&str>) -> Result<Option<ClientBuilder>>;
            async fn move_messages(
                this: &Client, from: &str, to: &str, options: MoveOptions
            ) -> Result<u64>;
            async fn send_reliable(
                this: &Client,
                to: impl Into<Destination<'a>> + Send,
                message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn request(
                this: &Client, queue: &str, message: impl Into<Message> + Send, timeout: Duration
            ) -> Result<Option<Message>>;
            async fn put_stream(this: &Client, queue: &str, upload: Upload<'a>) -> Result<()>;
            async fn get_stream(
                this: &Client, queue: &str, wait: impl Into<Wait> + Send
            ) -> Result<Option<Download>>;
            async fn subscribe(
                this: &Client, subscription: impl Into<Subscription> + Send
            ) -> Result<Consumer>;
            async fn subscribe_with(
                this: &Client,
                subscription: impl Into<Subscription> + Send,
                options: ConsumerOptions
            ) -> Result<Consumer>;
            async fn unsubscribe(this: &Client, name: &str) -> Result<()>;
            fn branches(this: &Client) -> Branches;
        }
    }

    ClientBuilder {
        is { Debug + Send + Sync + Clone }
        methods {
            fn credentials(
                this: ClientBuilder, user: impl Into<String>, password: impl Into<String>
            ) -> ClientBuilder;
            fn password(this: ClientBuilder, password: impl Into<String>) -> ClientBuilder;
            fn send_password(this: ClientBuilder, policy: SendPassword) -> ClientBuilder;
            fn ca(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn crl(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn cert(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn key(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn cert_password_file(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn channel(this: ClientBuilder, name: impl Into<String>) -> ClientBuilder;
            fn queue_manager(this: ClientBuilder, name: impl Into<String>) -> ClientBuilder;
            fn address_file(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder;
            fn client_id(this: ClientBuilder, id: impl Into<String>) -> ClientBuilder;
            fn connect_timeout(this: ClientBuilder, timeout: Duration) -> ClientBuilder;
            fn idle_timeout(this: ClientBuilder, timeout: Duration) -> ClientBuilder;
            fn reconnect(this: ClientBuilder, policy: Reconnect) -> ClientBuilder;
            fn retry_first_connect(this: ClientBuilder, retry: bool) -> ClientBuilder;
            fn on_current_runtime(this: ClientBuilder, enabled: bool) -> ClientBuilder;
            async fn connect(this: ClientBuilder) -> Result<Client>;
        }
    }

    Commit {
        is { Debug + Send + Sync + Future<Output = CommitOutcome> + Unpin }
    }

    CommitOutcome {
        is { Debug + Send + Sync + Clone }
        only {
            Committed, BackedOut(Error), Unknown(Error),
        }
        methods {
            fn is_committed(this: &CommitOutcome) -> bool;
            fn into_result(this: CommitOutcome) -> Result<()>;
        }
    }

    Confirmation {
        is { Debug + Send + Sync + Future<Output = Result<()>> + Unpin }
        methods {
            fn is_ready(this: &Confirmation) -> bool;
        }
    }

    Consumer {
        is { Debug + Send + Sync + Clone }
        methods {
            async fn get(this: &Consumer, wait: impl Into<Wait> + Send) -> Result<Option<Delivery>>;
            async fn next(this: &Consumer) -> Result<Delivery>;
            fn address(this: &Consumer) -> String;
            async fn close(this: Consumer) -> Result<()>;
            async fn get_stream(
                this: &Consumer, wait: impl Into<Wait> + Send
            ) -> Result<Option<Download>>;
        }
    }

    ConsumerOptions {
        is { Debug + Send + Sync + Clone + Default }
        methods {
            fn new() -> ConsumerOptions;
            fn prefetch(this: ConsumerOptions, messages: u32) -> ConsumerOptions;
            fn exclusive(this: ConsumerOptions, exclusive: bool) -> ConsumerOptions;
            fn presettled(this: ConsumerOptions, presettled: bool) -> ConsumerOptions;
            fn streaming(this: ConsumerOptions, streaming: bool) -> ConsumerOptions;
            fn releasing(this: ConsumerOptions, releasing: bool) -> ConsumerOptions;
            fn selector(this: ConsumerOptions, selector: impl Into<String>) -> ConsumerOptions;
        }
    }

    DeadLetter<'a> {
        is { Debug + Send + Sync + Copy + Eq }
        fields {
            reason: ReasonCode, source: &'a str, detail: &'a str,
        }
    }

    Delivery {
        is { Debug + Send + Sync + Deref<Target = Message> }
        methods {
            fn message(this: &'a Delivery) -> &'a Message;
            fn ack(this: Delivery) -> Message;
            fn ack_confirmed(this: Delivery) -> Confirmation;
            fn release(this: Delivery);
            fn fail(this: Delivery);
            fn reject(this: Delivery, reason: impl Into<String>);
        }
    }

    Described {
        is { Debug + Send + Sync + Clone + PartialEq }
        fields {
            descriptor: Value, value: Value,
        }
    }

    Destination<'a> {
        is { Debug + Send + Sync + Copy + From<&'a str> + From<&'a String> + From<&'a Producer> }
        variants {
            Queue(&'a str), Producer(&'a Producer), Topic(&'a str),
        }
    }

    Download {
        is { Debug + Send + Sync + AsyncRead + Unpin }
        methods {
            fn head(this: &'a Download) -> &'a Message;
            fn whole(this: &'a Download) -> Option<&'a Message>;
            fn kind(this: &Download) -> BodyKind;
            fn expected_length(this: &Download) -> Option<u64>;
            fn on_progress(this: &mut Download, observer: impl FnMut(u64) + Send + Sync + 'static);
            async fn chunk(this: &mut Download) -> Result<Option<Bytes>>;
            async fn write_to(
                this: &mut Download, writer: &mut (impl AsyncWrite + Unpin + ?Sized + Send)
            ) -> Result<u64>;
            async fn into_delivery(this: Download) -> Result<Delivery>;
            fn ack(this: Download);
            fn ack_confirmed(this: Download) -> Confirmation;
            fn release(this: Download);
            fn fail(this: Download);
            fn reject(this: Download, reason: impl Into<String>);
            async fn gather(this: &mut Download) -> Result<()>;
        }
    }

    Error {
        is { Debug + Send + Sync + Clone + Display + std::error::Error + From<Refusal> }
        methods {
            fn kind(this: &Error) -> ErrorKind;
            fn reason_code(this: &Error) -> ReasonCode;
            fn refusal(this: &'a Error) -> &'a Refusal;
            fn underlying(this: &'a Error) -> Option<&'a Error>;
            fn io_error(this: &'a Error) -> Option<&'a io::Error>;
        }
    }

    ErrorKind {
        is { Debug + Send + Sync + Copy + Eq }
        variants {
            Refused, Disconnected, BackedOut, OutcomeUnknown, Invalid,
        }
    }

    Message {
        is { Debug + Send + Sync + Clone + From<&'a str> + From<String> + From<&'a String> +
             From<Vec<u8>> + From<Bytes> + From<&'a [u8]> + From<Value> + From<&'a Message> }
        methods {
            fn with_compression(this: Message, compressed: bool) -> Message;
            fn with_delay(this: Message, delay: Duration) -> Message;
            fn with_group(this: Message, group: impl Into<String>) -> Message;
            fn with_dedup_id(this: Message, id: impl Into<String>) -> Message;
            fn group(this: &'a Message) -> Option<&'a str>;
            fn fence(this: &Message) -> Option<u64>;
            fn sender(this: &'a Message) -> Option<&'a str>;
            fn text(text: impl Into<String>) -> Message;
            fn bytes(bytes: impl Into<Bytes>) -> Message;
            fn value(value: impl Into<Value>) -> Message;
            fn new(body: Body) -> Message;
            fn with_body(this: Message, body: Body) -> Message;
            fn with_persistence(this: Message, persistent: bool) -> Message;
            fn with_priority(this: Message, priority: u8) -> Message;
            fn with_time_to_live(this: Message, time: Duration) -> Message;
            fn without_expiry(this: Message) -> Message;
            fn with_message_id(this: Message, id: impl Into<Value>) -> Message;
            fn with_correlation_id(this: Message, id: impl Into<Value>) -> Message;
            fn with_reply_to(this: Message, queue: impl Into<String>) -> Message;
            fn with_standard_properties(
                this: Message, change: impl FnOnce(&mut Properties)
            ) -> Message;
            fn with_property(this: Message, name: &str, value: impl Into<Value>) -> Message;
            fn encoded(this: Message) -> Message;
            fn body(this: &'a Message) -> &'a Body;
            fn as_text(this: &'a Message) -> Option<&'a str>;
            fn as_bytes(this: &'a Message) -> Option<&'a [u8]>;
            fn as_value(this: &'a Message) -> Option<&'a Value>;
            fn is_persistent(this: &Message) -> bool;
            fn priority(this: &Message) -> u8;
            fn time_to_live(this: &Message) -> Option<Duration>;
            fn delivery_count(this: &Message) -> u32;
            fn message_id(this: &'a Message) -> Option<&'a Value>;
            fn correlation_id(this: &'a Message) -> Option<&'a Value>;
            fn reply_to(this: &'a Message) -> Option<&'a str>;
            fn standard_properties(this: &'a Message) -> Option<&'a Properties>;
            fn property(this: &'a Message, name: &str) -> Option<&'a Value>;
            fn properties(this: &'a Message) -> impl Iterator<Item = (&'a str, &'a Value)>;
            fn dead_letter(this: &'a Message) -> Option<DeadLetter<'a>>;
            fn with_report(this: Message, report: Report, data: ReportData) -> Message;
            fn report(this: &Message) -> Option<Report>;
            fn feedback(this: &Message) -> Option<ReasonCode>;
        }
    }

    MoveOptions {
        is { Debug + Send + Sync + Clone + Default }
        methods {
            fn new() -> MoveOptions;
            fn selector(this: MoveOptions, selector: impl Into<String>) -> MoveOptions;
            fn limit(this: MoveOptions, messages: u64) -> MoveOptions;
            fn on_progress(
                this: MoveOptions, observer: impl Fn(u64, Option<u64>) + Send + Sync + 'static
            ) -> MoveOptions;
        }
    }

    Origin<'a> {
        is { Debug + Send + Sync + Copy + From<&'a str> + From<&'a String> + From<&'a Consumer> }
        variants {
            Queue(&'a str), Consumer(&'a Consumer),
        }
    }

    Producer {
        is { Debug + Send + Sync + Clone }
        methods {
            async fn put(this: &Producer, message: impl Into<Message> + Send) -> Result<()>;
            async fn put_checked(this: &Producer, message: impl Into<Message> + Send) -> Result<()>;
            async fn start_put(
                this: &Producer, message: impl Into<Message> + Send
            ) -> Result<Confirmation>;
            async fn send_presettled(
                this: &Producer, message: impl Into<Message> + Send
            ) -> Result<()>;
            fn address(this: &Producer) -> String;
            async fn close(this: Producer) -> Result<()>;
            async fn put_stream(this: &Producer, upload: Upload<'a>) -> Result<()>;
            async fn forward(this: &Producer, download: &mut Download) -> Result<()>;
        }
    }

    Properties {
        is { Debug + Send + Sync + Clone + Default + PartialEq }
        fields {
            message_id: Option<Value>, user_id: Option<Bytes>, to: Option<String>,
            subject: Option<String>, reply_to: Option<String>, correlation_id: Option<Value>,
            content_type: Option<Symbol>, content_encoding: Option<Symbol>,
            absolute_expiry_time: Option<Timestamp>, creation_time: Option<Timestamp>,
            group_id: Option<String>, group_sequence: Option<u32>,
            reply_to_group_id: Option<String>,
        }
    }

    ReasonCode {
        is { Debug + Send + Sync + Copy + Hash + Ord + Serialize + DeserializeOwned + Display }
        fields {
            0: u32,
        }
        methods {
            fn name(this: ReasonCode) -> &'static str;
        }
    }

    Reconnect {
        is { Debug + Send + Sync + Copy + Eq }
        methods {
            fn for_at_most(limit: Duration) -> Reconnect;
            fn with_pauses(this: Reconnect, first: Duration, longest: Duration) -> Reconnect;
        }
    }

    Refusal {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned + Display +
             std::error::Error }
        fields {
            code: ReasonCode, object: String, cause: String, remedy: String,
        }
        methods {
            fn new(code: ReasonCode, object: impl Display, cause: impl Into<String>) -> Refusal;
            fn with_remedy(this: Refusal, remedy: impl Into<String>) -> Refusal;
        }
    }

    Report {
        is { Debug + Send + Sync + Copy + Eq }
        variants {
            Arrival, Delivery, Expiry, Exception,
        }
    }

    ReportData {
        is { Debug + Send + Sync + Copy + Eq }
        variants {
            None, Start, Full,
        }
    }

    SendPassword {
        is { Debug + Send + Sync + Copy + Default + Eq }
        variants {
            Never, IfProtected, Always,
        }
    }

    Subscription {
        is { Debug + Send + Sync + Clone + From<&'a str> + From<&'a String> }
        methods {
            fn plain(topic: &str) -> Subscription;
            fn durable(topic: &str, name: &str) -> Subscription;
            fn shared(topic: &str, name: &str) -> Subscription;
            fn shared_durable(topic: &str, name: &str) -> Subscription;
            fn no_local(this: Subscription, no_local: bool) -> Subscription;
        }
    }

    Symbol {
        is { Debug + Send + Sync + Clone + Default + Ord + Hash + Display + Deref<Target = str> +
             From<&'a str> + From<String> + PartialEq<str> + PartialEq<&'a str> }
        fields {
            0: String,
        }
        methods {
            fn as_str(this: &'a Symbol) -> &'a str;
        }
    }

    Timestamp {
        is { Debug + Send + Sync + Copy + Default + Ord + Hash }
        fields {
            0: i64,
        }
    }

    UnitOfWork {
        is { Debug + Send + Sync }
        methods {
            async fn put_stream(
                this: &UnitOfWork, to: impl Into<Destination<'a>> + Send, upload: Upload<'a>
            ) -> Result<()>;
            async fn forward(
                this: &UnitOfWork, to: impl Into<Destination<'a>> + Send, download: &mut Download
            ) -> Result<()>;
            async fn get_stream(
                this: &UnitOfWork, from: impl Into<Origin<'a>> + Send, wait: impl Into<Wait> + Send
            ) -> Result<Option<Download>>;
            fn accept_stream(this: &UnitOfWork, download: Download) -> Result<Download>;
            async fn put(
                this: &UnitOfWork,
                to: impl Into<Destination<'a>> + Send,
                message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn put_checked(
                this: &UnitOfWork,
                to: impl Into<Destination<'a>> + Send,
                message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn publish(
                this: &UnitOfWork, topic: &str, message: impl Into<Message> + Send
            ) -> Result<()>;
            async fn get(
                this: &UnitOfWork, from: impl Into<Origin<'a>> + Send, wait: impl Into<Wait> + Send
            ) -> Result<Option<Message>>;
            fn accept(this: &UnitOfWork, delivery: Delivery) -> Result<Message>;
            async fn lost(this: &UnitOfWork) -> Error;
            fn commit(this: UnitOfWork) -> Commit;
            async fn backout(this: UnitOfWork) -> ();
            async fn prepare(this: UnitOfWork, xid: &Xid) -> Result<Vote>;
        }
    }

    Upload<'a> {
        is { Debug + Send }
        methods {
            fn bytes(reader: impl AsyncRead + Send + 'a) -> Upload<'a>;
            fn text(reader: impl AsyncRead + Send + 'a, length: u64) -> Upload<'a>;
            fn with_length(this: Upload<'a>, bytes: u64) -> Upload<'a>;
            fn with_head(this: Upload<'a>, head: Message) -> Upload<'a>;
            fn on_progress(
                this: Upload<'a>, observer: impl FnMut(u64) + Send + Sync + 'a
            ) -> Upload<'a>;
        }
    }

    Value {
        is { Debug + Send + Sync + Clone + Default + PartialEq + From<bool> + From<u8> +
             From<u16> + From<u32> + From<u64> + From<i8> + From<i16> + From<i32> + From<i64> +
             From<f32> + From<f64> + From<char> + From<Timestamp> + From<Bytes> + From<String> +
             From<Symbol> + From<Vec<Value>> + From<Array> + From<Described> + From<&'a str> }
        only {
            Null, Bool(bool), Ubyte(u8), Ushort(u16), Uint(u32), Ulong(u64), Byte(i8), Short(i16),
            Int(i32), Long(i64), Float(f32), Double(f64), Decimal32([u8; 4]), Decimal64([u8; 8]),
            Decimal128([u8; 16]), Char(char), Timestamp(Timestamp), Uuid([u8; 16]), Binary(Bytes),
            String(String), Symbol(Symbol), List(Vec<Value>), Map(Vec<(Value, Value)>),
            Array(Box<Array>), Described(Box<Described>),
        }
        methods {
            fn symbol(text: impl Into<Symbol>) -> Value;
            fn described(descriptor: impl Into<Value>, value: impl Into<Value>) -> Value;
            fn as_str(this: &'a Value) -> Option<&'a str>;
            fn as_bool(this: &Value) -> Option<bool>;
            fn as_i64(this: &Value) -> Option<i64>;
            fn as_u64(this: &Value) -> Option<u64>;
            fn as_described(this: &'a Value) -> Option<&'a Described>;
            fn value_type(this: &Value) -> ValueType;
        }
    }

    ValueType {
        is { Debug + Send + Sync + Copy + Eq }
        only {
            Null, Bool, Ubyte, Ushort, Uint, Ulong, Byte, Short, Int, Long, Float, Double,
            Decimal32, Decimal64, Decimal128, Char, Timestamp, Uuid, Binary, String, Symbol, List,
            Map, Array, Described,
        }
    }

    Vote {
        is { Debug + Send + Sync + Copy + Eq }
        only {
            Prepared, ReadOnly,
        }
    }

    Wait {
        is { Debug + Send + Sync + Copy + Eq + From<Duration> }
        only {
            No, For(Duration), Forever,
        }
    }

    Xid {
        is { Debug + Send + Sync + Clone + Hash + Ord + Serialize + DeserializeOwned + Display +
             FromStr<Err = Refusal> + TryFrom<String> + Into<String> }
        methods {
            fn new(
                format_id: i32, global_id: &[u8], qualifier: &[u8]
            ) -> std::result::Result<Xid, Refusal>;
            fn format_id(this: &Xid) -> i32;
            fn global_id(this: &'a Xid) -> &'a [u8];
            fn qualifier(this: &'a Xid) -> &'a [u8];
        }
    }

    Admin {
        is { Debug + Send + Sync + Clone }
        methods {
            async fn user_create(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<UserStatus>;
            async fn user_alter(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<UserStatus>;
            async fn user_show(this: &Admin, name: &str) -> Result<UserStatus>;
            async fn user_delete(this: &Admin, name: &str) -> Result<()>;
            async fn user_list(this: &Admin) -> Result<Vec<UserStatus>>;
            async fn group_create(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<GroupMembers>;
            async fn group_alter(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<GroupMembers>;
            async fn group_show(this: &Admin, name: &str) -> Result<GroupMembers>;
            async fn group_delete(this: &Admin, name: &str) -> Result<()>;
            async fn group_list(this: &Admin) -> Result<Vec<GroupMembers>>;
            async fn grant(this: &Admin, grant: Grant) -> Result<Grant>;
            async fn revoke(this: &Admin, grant: Grant) -> Result<Grant>;
            async fn grant_list(this: &Admin) -> Result<Vec<Grant>>;
            async fn auth_check(
                this: &Admin, user: &str, groups: &[String], right: Right, on: Object
            ) -> Result<Decision>;
            async fn queue_create(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<QueueStatus>;
            async fn queue_alter(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<QueueStatus>;
            async fn queue_delete(
                this: &Admin, name: &str, options: DeleteOptions
            ) -> Result<()>;
            async fn queue_purge(this: &Admin, name: &str) -> Result<u64>;
            async fn queue_list(
                this: &Admin, pattern: Option<&str>
            ) -> Result<Vec<QueueStatus>>;
            async fn queue_show(this: &Admin, name: &str) -> Result<QueueStatus>;
            async fn queue_resume(
                this: &Admin, name: &str, action: ResumeAction, group: Option<&str>
            ) -> Result<QueueStatus>;
            async fn topic_create(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<TopicStatus>;
            async fn topic_alter(
                this: &Admin,
                name: &str,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<TopicStatus>;
            async fn topic_show(this: &Admin, name: &str) -> Result<TopicStatus>;
            async fn topic_delete(this: &Admin, name: &str) -> Result<()>;
            async fn topic_list(this: &Admin) -> Result<Vec<TopicStatus>>;
            async fn subscription_list(this: &Admin) -> Result<Vec<SubscriptionStatus>>;
            async fn subscription_delete(
                this: &Admin, name: &str, client_id: Option<&str>
            ) -> Result<()>;
            async fn bridge_create(
                this: &Admin, source: &str, target: &str, selector: Option<&str>
            ) -> Result<()>;
            async fn bridge_delete(this: &Admin, source: &str, target: &str) -> Result<()>;
            async fn bridge_list(this: &Admin) -> Result<Vec<BridgeStatus>>;
            async fn command(this: &Admin, json: &str) -> Result<String>;
            async fn status(this: &Admin) -> Result<Status>;
            async fn stop(this: &Admin, mode: StopMode) -> Result<()>;
            async fn stop_and_wait(this: &Admin, mode: StopMode) -> Result<()>;
            async fn manager_show(this: &Admin) -> Result<Settings>;
            async fn manager_alter(
                this: &Admin,
                attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)> + Send
            ) -> Result<Settings>;
            async fn connection_list(this: &Admin) -> Result<Vec<ConnectionStatus>>;
            async fn connection_stop(this: &Admin, id: u64) -> Result<()>;
            async fn transaction_list(this: &Admin) -> Result<Vec<BranchStatus>>;
            async fn transaction_commit(this: &Admin, xid: &Xid) -> Result<()>;
            async fn transaction_rollback(this: &Admin, xid: &Xid) -> Result<()>;
            async fn transaction_forget(this: &Admin, xid: &Xid) -> Result<()>;
        }
    }

    BranchState {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned }
        variants {
            Active, Prepared, Committed, RolledBack,
        }
    }

    BranchStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            xid: Xid, state: BranchState, user: String, client_id: String, age_ms: u64, gets: u64,
            puts: u64, queues: Vec<String>,
        }
    }

    BridgeStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            source: String, target: String, selector: Option<String>,
        }
    }

    ConnectionStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            id: u64, peer: Peer, age_ms: u64, consuming: Vec<String>, unacknowledged: u64,
            units_of_work: Vec<UnitStatus>,
        }
    }

    Decision {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            allowed: bool, rule: String, command: Option<String>,
        }
    }

    DeleteOptions {
        is { Debug + Send + Sync + Copy + Default }
        methods {
            fn new() -> DeleteOptions;
            fn purge(this: DeleteOptions, purge: bool) -> DeleteOptions;
            fn force(this: DeleteOptions, force: bool) -> DeleteOptions;
        }
    }

    Grant {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned + Display }
        fields {
            to: Principal, on: Object, rights: Rights,
        }
        methods {
            fn new(to: Principal, on: Object, rights: impl Into<Rights>) -> Grant;
        }
    }

    GroupMembers {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: String, description: String, members: Vec<String>,
        }
    }

    HaltStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            group: Option<String>, message_id: Option<String>, sequence: u64, deliveries: u32,
            last_consumer: String, age_ms: u64,
        }
    }

    Login {
        is { Debug + Send + Sync + Clone + Default + Eq + Serialize + DeserializeOwned }
        fields {
            user: String, source: Option<String>, groups: Vec<String>, tls: bool,
            subject: Option<String>, common_name: Option<String>,
        }
    }

    Object {
        is { Debug + Send + Sync + Clone + Ord + Serialize + DeserializeOwned + Display }
        variants {
            Manager, Queue(String), Topic(String),
        }
        methods {
            fn name(this: &'a Object) -> &'a str;
        }
    }

    Peer {
        is { Debug + Send + Sync + Clone + Default + Eq + Serialize + DeserializeOwned }
        fields {
            user: String, client_id: String, address: String, product: String,
            fault_tolerant: bool, channel: String, login: Login,
        }
    }

    Principal {
        is { Debug + Send + Sync + Clone + Ord + Serialize + DeserializeOwned + Display }
        variants {
            User(String), Group(String),
        }
    }

    QueueStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: String, temporary: bool, dynamic: bool, created_at: Option<u64>,
            altered_at: Option<u64>, depth: u64, bytes: u64, held: u64, awaiting_redelivery: u64,
            uncommitted_puts: u64, input_handles: u64, output_handles: u64, enqueued: u64,
            dequeued: u64, removed: Removed, inherited: Vec<String>, holder: Option<u64>,
            halts: Vec<HaltStatus>,
        }
        methods {
            fn attribute(this: &QueueStatus, name: &str) -> Option<String>;
        }
    }

    Removed {
        is { Debug + Send + Sync + Copy + Default + Eq + Serialize + DeserializeOwned }
        fields {
            expired: u64, purged: u64, dead_lettered: u64, discarded: u64, duplicates: u64,
        }
    }

    ResumeAction {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned }
        variants {
            Retry, DeadLetter,
        }
    }

    Right {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned + Display +
             FromStr<Err = String> }
        variants {
            Connect, Send, Receive, Browse, Publish, Subscribe, Durable, UseDurable, Create, View,
            Administer,
        }
    }

    Rights {
        is { Debug + Send + Sync + Copy + Default + Eq + Serialize + DeserializeOwned + Display +
             FromStr<Err = String> + From<Right> + From<Vec<Right>> + Into<Vec<Right>> }
        methods {
            fn of(rights: &[Right]) -> Rights;
            fn is_empty(this: Rights) -> bool;
            fn contains(this: Rights, right: Right) -> bool;
            fn with(this: Rights, other: Rights) -> Rights;
            fn without(this: Rights, other: Rights) -> Rights;
            fn iter(this: Rights) -> impl Iterator<Item = Right>;
        }
    }

    Role {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned }
        variants {
            Active, Standby,
        }
    }

    RunState {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned }
        variants {
            Running, Quiescing,
        }
    }

    Status {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: String, version: String, role: Role, state: RunState, epoch: u64,
            uptime_ms: u64, queues: u64, messages: u64, connections: u64, units_of_work: u64,
            disk_full: bool, cache_bytes: u64, syncs: u64, unreported_refusals: u64,
        }
    }

    StopMode {
        is { Debug + Send + Sync + Copy + Eq }
        variants {
            Quiesce, QuiesceWithin(Duration), Immediate,
        }
    }

    SubscriptionStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: Option<String>, client_id: Option<String>, topic: String,
            selector: Option<String>, durable: bool, shared: bool, no_local: bool,
            fault_tolerant: bool, consumers: u64, depth: u64, queue: String,
        }
    }

    TopicStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: String, defined: bool, subscriptions: u64, attributes: Settings,
            inherited: Vec<String>,
        }
    }

    UnitStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            age_ms: u64, gets: u64, puts: u64, queues: Vec<String>, idle: bool,
        }
    }

    UserStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            name: String, description: String, has_password: bool, subject: Option<String>,
            enabled: bool, groups: Vec<String>, connections: u64,
        }
    }

    Answer {
        is { Debug + Send + Sync + Copy + Eq + Serialize }
        variants {
            Reached(Vitals), Silent, NoControlAddress,
        }
    }

    Ending {
        is { Debug + Send + Sync + Copy + Eq }
        variants {
            Stopped, Shutdown, MessageLimit, IdleLimit,
        }
    }

    Event {
        is { Debug + Send + Sync }
        variants {
            Started, Committed, HandlerFailed(HandlerError), BackedOut(Error),
            CommitUnknown(Error), Interrupted(Error), Stray(Message), Paused, Resumed,
            Word(String),
        }
    }

    Response {
        is { Debug + Send + Sync + Clone + Serialize }
        fields {
            worker: TokenWorker, answer: Answer,
        }
    }

    Summary {
        is { Debug + Send + Sync + Copy + Eq }
        fields {
            ending: Ending, committed: u64, backed_out: u64, unknown: u64,
        }
    }

    TokenStatus {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            queue: String, is_token_queue: bool, tokens: u64, workers: Vec<TokenWorker>,
        }
    }

    TokenWorker {
        is { Debug + Send + Sync + Clone + Eq + Serialize + DeserializeOwned }
        fields {
            connection: u64, peer: Peer, state: WorkerState, since_ms: u64,
            control_address: Option<String>,
        }
    }

    Vitals {
        is { Debug + Send + Sync + Copy + Eq + Serialize + DeserializeOwned }
        fields {
            uptime_ms: u64, messages: u64, paused: bool,
        }
    }

    Work {
        is { Debug + Send + Sync }
        methods {
            fn message(this: &'a Work) -> &'a Message;
            fn take_download(this: &mut Work) -> Option<Download>;
            fn unit(this: &'a Work) -> &'a UnitOfWork;
            fn token_data(this: &'a Work) -> &'a str;
            fn set_token_data(this: &mut Work, data: &str);
        }
    }

    Worker {
        is { Debug + Send }
        methods {
            fn new(client: &Client, token_queue: &str, queue: &str) -> Worker;
            fn max_messages(this: Worker, count: u64) -> Worker;
            fn max_idle(this: Worker, time: Duration) -> Worker;
            fn streaming(this: Worker, streaming: bool) -> Worker;
            fn pause_after_failure(
                this: Worker, pause: impl FnMut(u32) -> Duration + Send + 'static
            ) -> Worker;
            fn on_event(
                this: Worker, observer: impl FnMut(Event) + Send + 'static
            ) -> Worker;
            fn run(
                this: Worker, handler: impl AsyncFnMut(&mut Work) -> Result<(), HandlerError>
            ) -> impl Future<Output = Result<Summary>>;
            fn run_until(
                this: Worker,
                shutdown: impl Future + Send,
                handler: impl AsyncFnMut(&mut Work) -> Result<(), HandlerError>
            ) -> impl Future<Output = Result<Summary>>;
        }
    }

    WorkerState {
        is { Debug + Send + Sync + Copy + Ord + Serialize + DeserializeOwned }
        variants {
            Holding, HoldingIdle, Waiting, Away,
        }
    }
}

functions! {
    token
    fn message(data: &str) -> Message;
    fn data_of(message: &'a Message) -> Option<&'a str>;
    async fn init(client: &Client, queue: &str, count: u32, data: &str) -> Result<()>;
    async fn status(client: &Client, queue: &str) -> Result<TokenStatus>;
    async fn ping(client: &Client, queue: &str, wait: Duration) -> Result<Vec<Response>>;
    async fn send(
        client: &Client, queue: &str, word: &str, wait: Duration
    ) -> Result<Vec<Response>>;
}

const _: [Reconnect; 2] = [Reconnect::FOREVER, Reconnect::OFF];
const _: fn(Settings) -> std::collections::BTreeMap<String, String> = |it| it;
const _: fn(HandlerError) -> Box<dyn std::error::Error + Send + Sync> = |it| it;
const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |it| it;
const _: [(&str, &str); 0] = NO_ATTRIBUTES;

macro_rules! reason_codes {
    ($($number:literal $name:ident,)*) => {
        $(assert_eq!((ReasonCode::$name.0, ReasonCode::$name.name()), ($number, stringify!($name)));)*
    };
}

#[test]
fn constants_keep_their_values() {
    assert_eq!(
        [DEAD_LETTER_QUEUE, UNDELIVERED_QUEUE],
        ["SYSTEM.DEAD.LETTER.QUEUE", "$sys.undelivered"]
    );
    assert_eq!([MARKER, PAUSE, RESUME, STOP], ["BATON-TOKEN", "pause", "resume", "stop"]);
    reason_codes! {
        258 EXPIRED, 259 COA, 260 COD, 2001 ALIAS_BASE_Q_TYPE_ERROR, 2003 BACKED_OUT,
        2004 BUFFER_ERROR, 2009 CONNECTION_BROKEN, 2010 DATA_LENGTH_ERROR, 2016 GET_INHIBITED,
        2017 HANDLE_NOT_AVAILABLE, 2018 HCONN_ERROR, 2019 HOBJ_ERROR,
        2024 SYNCPOINT_LIMIT_REACHED, 2025 MAX_CONNS_LIMIT_REACHED, 2027 MISSING_REPLY_TO_Q,
        2030 MSG_TOO_BIG_FOR_Q, 2031 MSG_TOO_BIG_FOR_Q_MGR, 2033 NO_MSG_AVAILABLE,
        2035 NOT_AUTHORIZED, 2042 OBJECT_IN_USE, 2045 OPTION_NOT_VALID_FOR_TYPE,
        2046 OPTIONS_ERROR, 2051 PUT_INHIBITED, 2052 Q_DELETED, 2053 Q_FULL, 2055 Q_NOT_EMPTY,
        2056 Q_SPACE_NOT_AVAILABLE, 2057 Q_TYPE_ERROR, 2058 Q_MGR_NAME_ERROR,
        2059 Q_MGR_NOT_AVAILABLE, 2072 SYNCPOINT_NOT_AVAILABLE, 2080 TRUNCATED_MSG_FAILED,
        2082 UNKNOWN_ALIAS_BASE_Q, 2085 UNKNOWN_OBJECT_NAME, 2087 UNKNOWN_REMOTE_Q_MGR,
        2092 XMIT_Q_USAGE_ERROR, 2100 OBJECT_ALREADY_EXISTS, 2102 RESOURCE_PROBLEM,
        2110 FORMAT_ERROR, 2119 NOT_CONVERTED, 2152 OBJECT_NAME_ERROR, 2161 Q_MGR_QUIESCING,
        2162 Q_MGR_STOPPING, 2195 UNEXPECTED_ERROR, 2196 UNKNOWN_XMIT_Q,
        2202 CONNECTION_QUIESCING, 2260 XQH_ERROR, 2362 BACKOUT_THRESHOLD_REACHED,
        2381 KEY_REPOSITORY_ERROR, 2393 SSL_INITIALIZATION_ERROR, 2428 NO_SUBSCRIPTION,
        2429 SUBSCRIPTION_IN_USE, 2459 SELECTOR_SYNTAX_ERROR, 2537 CHANNEL_NOT_AVAILABLE,
        2538 HOST_NOT_AVAILABLE, 2540 UNKNOWN_CHANNEL_NAME, 2543 STANDBY_Q_MGR,
        2549 CALL_INTERRUPTED, 2565 MULTICAST_INTERFACE_ERROR, 65536 REJECTED, 65537 OUT_OF_ORDER,
        65538 HOLD_TIMEOUT, 65540 SEQUENCE_MISMATCH, 65541 CHANNEL_IN_DOUBT, 65542 UNDELIVERABLE,
        65543 TOO_MANY_HOPS, 65550 XA_UNKNOWN_BRANCH, 65551 XA_DUPLICATE_BRANCH,
        65552 XA_WRONG_STATE, 65553 XA_READ_ONLY, 65554 XA_COMMITTED_BY_HAND,
        65555 XA_ROLLED_BACK_BY_HAND, 65570 MESSAGES_LOST,
    }
}
