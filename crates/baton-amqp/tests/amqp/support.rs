use std::time::Duration;

use baton_amqp::frame::{self, Layer};
use baton_amqp::*;
use bytes::BytesMut;

pub const START: Duration = Duration::ZERO;

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte = |index| u8::from_str_radix(&digits[index..index + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

pub fn symbolic_descriptor(name: &str) -> Vec<u8> {
    [&[0x00, 0xa3, name.len() as u8], name.as_bytes()].concat()
}

pub fn nested_lists(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))
}

pub fn framed(channel: u16, body: &impl Encode, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::write(&mut out, Layer::Amqp, channel, body, payload);
    out
}

/// A connection with its input buffer and clock.
pub struct Endpoint {
    pub connection: Connection,
    pub input: BytesMut,
    pub now: Duration,
}

impl std::ops::Deref for Endpoint {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl std::ops::DerefMut for Endpoint {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

/// A frame that an endpoint wrote.
#[derive(Debug, PartialEq)]
pub struct Written {
    pub size: usize,
    pub body: Performative,
    pub payload: Vec<u8>,
}

impl Endpoint {
    pub fn new(connection: Connection) -> Self {
        Self { connection, input: BytesMut::new(), now: START }
    }

    pub fn server(config: Config) -> Self {
        Self::new(Connection::server(config, SaslOffer::default(), START))
    }

    /// An open server with a session on channel 0, whose peer is played by the test.
    pub fn begun(config: Config, open: Open, begin: Begin) -> Self {
        let mut server = Self::server(config);
        server.feed(&[&frame::AMQP_HEADER[..], &framed(0, &open, &[])].concat()).unwrap();
        server.open(Open::new("server"), IdleTimeout::NONE, START).unwrap();
        server.hear(&begin);
        server.take_output();
        server
    }

    pub fn ready() -> Self {
        Self::begun(Config::default(), Open::new("peer"), begin(1_000_000))
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Event>, ProtocolError> {
        self.input.extend_from_slice(bytes);
        std::iter::from_fn(|| self.connection.poll_event(&mut self.input, self.now).transpose())
            .collect()
    }

    pub fn hear(&mut self, body: &impl Encode) -> Vec<Event> {
        self.feed(&framed(0, body, &[])).unwrap()
    }

    pub fn hear_from(&mut self, peer: &mut Self) -> Vec<Event> {
        self.feed(&peer.take_output()).unwrap()
    }

    pub fn requested(&mut self, attach: &Attach) -> LinkId {
        match self.hear(attach)[..] {
            [Event::AttachRequested { link, .. }] => link,
            ref other => panic!("{other:?}"),
        }
    }

    pub fn accepted(&mut self, attach: &Attach) -> LinkId {
        let link = self.requested(attach);
        self.accept(link, attach.answer()).unwrap();
        self.take_output();
        link
    }

    pub fn take_output(&mut self) -> Vec<u8> {
        let bytes = self.output().to_vec();
        self.advance_output(bytes.len());
        assert_eq!(self.output_len(), 0);
        bytes
    }

    pub fn written(&mut self) -> Vec<Written> {
        let bytes = self.take_output();
        let mut rest = bytes.strip_prefix(&frame::AMQP_HEADER).unwrap_or(&bytes);
        let mut frames = Vec::new();
        while let Some(size) = frame::size(rest) {
            let reader = &mut Reader::new(frame::parse(&rest[..size]).unwrap().body);
            let body = Performative::read(reader).unwrap();
            frames.push(Written { size, body, payload: reader.rest().to_vec() });
            rest = &rest[size..];
        }
        frames
    }

    pub fn said(&mut self) -> Vec<Performative> {
        self.written().into_iter().map(|frame| frame.body).collect()
    }
}

/// An open client and server, and the client's session.
pub fn pair(client: Config, server: Config) -> (Endpoint, Endpoint, SessionId) {
    let mut client = Endpoint::new(Connection::client(client, false, START));
    let mut server = Endpoint::server(server);
    client.open(Open::new("client"), IdleTimeout::NONE, START).unwrap();
    let session = client.begin().unwrap();
    server.hear_from(&mut client);
    server.open(Open::new("server"), IdleTimeout::NONE, START).unwrap();
    server.hear_from(&mut client);
    client.hear_from(&mut server);
    (client, server, session)
}

/// A client that receives from a server, and the link's id at each.
pub fn receiving_pair(client: Config, server: Config) -> (Endpoint, Endpoint, LinkId, LinkId) {
    let (mut client, mut server, session) = pair(client, server);
    let receiver = client.attach(session, consumer(0)).unwrap();
    let [Event::AttachRequested { link, attach, .. }] = &server.hear_from(&mut client)[..] else {
        panic!("no attach arrived")
    };
    server.accept(*link, attach.answer()).unwrap();
    assert!(matches!(client.hear_from(&mut server)[..], [Event::Attached { .. }]));
    (client, server, receiver, *link)
}

pub fn begin(incoming_window: u32) -> Begin {
    Begin { incoming_window, ..Begin::default() }
}

pub fn producer(handle: u32) -> Attach {
    let attach = Attach::sender(format!("producer-{handle}"), Target::new("Q"));
    Attach { handle, initial_delivery_count: Some(0), ..attach }
}

pub fn consumer(handle: u32) -> Attach {
    Attach { handle, ..Attach::receiver(format!("consumer-{handle}"), Source::new("Q")) }
}

pub fn transfer(handle: u32, delivery_id: u32) -> Transfer {
    let delivery_tag = Some(u64::from(delivery_id).into());
    Transfer { handle, delivery_id: Some(delivery_id), delivery_tag, ..Transfer::default() }
}

pub fn window(next_incoming_id: u32, incoming_window: u32) -> Flow {
    Flow { next_incoming_id: Some(next_incoming_id), incoming_window, ..Flow::default() }
}

pub fn credit(handle: u32, delivery_count: u32, credit: u32) -> Flow {
    let (handle, delivery_count, link_credit) = (Some(handle), Some(delivery_count), Some(credit));
    Flow { handle, delivery_count, link_credit, ..window(0, 1_000_000) }
}

pub fn accepting(first: u32, last: u32) -> Disposition {
    let state = Some(DeliveryState::ACCEPTED);
    let last = Some(last);
    Disposition { role: Role::Receiver, first, last, settled: true, state, batchable: false }
}

pub fn transfers(events: Vec<Event>) -> Vec<IncomingTransfer> {
    let transfer = |event| match event {
        Event::Transfer(transfer) => transfer,
        other => panic!("{other:?}"),
    };
    events.into_iter().map(transfer).collect()
}

/// A message with every section.
pub fn full_message() -> Message {
    let header = Header {
        durable: true,
        priority: 7,
        ttl: Some(5000),
        first_acquirer: true,
        delivery_count: 2,
    };
    Message {
        header: Some(header),
        delivery_annotations: Map::new().with("x-opt-hop", 1),
        message_annotations: Map::new().with("x-opt-jms-msg-type", 3_i8),
        properties: Some(Properties {
            message_id: Some(Value::Uuid([7; 16])),
            user_id: Some("ann".into()),
            to: Some("ORDERS".into()),
            subject: Some("order".into()),
            reply_to: Some("REPLIES".into()),
            correlation_id: Some(9_u64.into()),
            content_type: Some("text/plain".into()),
            content_encoding: Some("gzip".into()),
            absolute_expiry_time: Some(Timestamp(1_800_000_005_000)),
            creation_time: Some(Timestamp(1_800_000_000_000)),
            group_id: Some("g".into()),
            group_sequence: Some(0),
            reply_to_group_id: Some("r".into()),
        }),
        application_properties: Map::new().with("colour", "red").with("size", 42),
        body: Body::Data(vec![vec![1; 300].into(), "tail".into()]),
        footer: Map::new().with("x-opt-sum", 5_u32),
    }
}

pub fn encoded(message: &Message) -> Vec<u8> {
    let mut out = Vec::new();
    message.encode(&mut out);
    out
}
