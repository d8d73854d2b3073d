//! Several queue managers, and the connections between them. A seed decides what arrives when.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use baton_engine::*;
use baton_model::admin::{AdminReply, AdminRequest, Peer};
use baton_model::gateway::{Advert, Family, GatewayStatus, Hello, Standing};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{ReasonCode, Refusal};
use baton_sim::{Node, Setup, SimDisk};
use bytes::Bytes;
use fastrand::Rng;

use crate::client::{START, admin};

pub const NAMES: [&str; 4] = ["A", "B", "C", "D"];
/// Tests' own connections are below this.
const FIRST_WIRE: u64 = 2_000_000;

enum Frame {
    /// Without a hello, the link is for adverts.
    Attach(LinkId, Option<Box<Hello>>),
    Attached(LinkId, Standing),
    Piece(Put),
    Accepted(LinkId, Tag),
    Detach(LinkId, Option<Box<Refusal>>),
    Advert(String, Arc<Advert>),
    Close(Option<Box<Refusal>>),
}

/// One end of a connection. It may outlive the other, and go on taking what that had sent.
#[derive(Default)]
struct End {
    site: usize,
    far: Option<(usize, ConnectionId)>,
    inbox: VecDeque<Frame>,
    assignment: Option<Assignment>,
    offers: BTreeMap<LinkId, u64>,
    /// On each sending link: its deliveries, and the bytes of the first that have gone.
    sending: BTreeMap<LinkId, (VecDeque<Delivery>, usize)>,
    advert_link: Option<LinkId>,
}

pub struct World {
    pub nodes: Vec<Node>,
    pub rng: Rng,
    ends: BTreeMap<ConnectionId, End>,
    /// Pairs of sites, the lower first, between which nothing passes.
    pub cuts: BTreeSet<(usize, usize)>,
    serial: u64,
    /// What tests' own connections have been told.
    pub told: Vec<(usize, ConnectionId, Effect)>,
    /// How many messages each site has been sent.
    pub carried: [u64; 4],
}

pub fn pairs(text: &str) -> BTreeMap<String, String> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn piece(link: LinkId, delivery: &Delivery, bytes: Bytes, more: bool) -> Frame {
    let requests = Requests { transit: delivery.transit().cloned(), ..Requests::default() };
    Frame::Piece(Put {
        link,
        tag: Some(delivery.id.0 as Tag),
        unit: None,
        to: None,
        durable: delivery.durable,
        priority: delivery.priority,
        time_to_live: delivery.time_to_live,
        delayed_until: None,
        length: delivery.size.into(),
        bytes,
        more,
        facts: Facts { requests: Some(requests.into()), ..Facts::default() },
    })
}

fn fresh(site: usize, seed: u64, now: u64) -> Node {
    let mut setup = Setup::cramped();
    (setup.engine.name, setup.engine.fresh_id) = (NAMES[site].to_owned(), seed);
    Node::start(SimDisk::new(seed), &setup, now, seed).unwrap()
}

impl World {
    pub fn new(sites: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let nodes = (0..sites).map(|site| fresh(site, rng.u64(..), START)).collect();
        let (ends, cuts, told) = Default::default();
        Self { nodes, rng, ends, cuts, serial: FIRST_WIRE, told, carried: [0; 4] }
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn ask(&mut self, site: usize, request: AdminRequest) -> Result<AdminReply, Refusal> {
        match admin(&mut self.nodes[site], request).unwrap() {
            AdminReply::Refused(refusal) => Err(refusal),
            reply => Ok(reply),
        }
    }

    /// A gateway's url is the name of the site that it dials.
    pub fn define(&mut self, site: usize, what: &str, name: &str, attributes: &str) {
        let (name, attributes) = (name.to_owned(), pairs(attributes));
        let request = match what {
            "queue" => AdminRequest::QueueCreate { name, attributes },
            "topic" => AdminRequest::TopicCreate { name, attributes },
            "channel" => AdminRequest::GatewayCreate { family: Family::Channel, name, attributes },
            _ => AdminRequest::GatewayCreate { family: Family::Route, name, attributes },
        };
        self.ask(site, request).unwrap();
    }

    pub fn status(&mut self, site: usize, family: Family, name: &str) -> GatewayStatus {
        match self.ask(site, AdminRequest::GatewayShow { family, name: name.into() }) {
            Ok(AdminReply::Gateway(status)) => *status,
            other => panic!("{other:?}"),
        }
    }

    pub fn cut_power(&mut self, site: usize) {
        let Node { disk, setup, now, .. } = &self.nodes[site];
        let node = Node::start(disk.after_power_cut(), setup, *now, self.rng.u64(..));
        self.replace(site, node.unwrap());
    }

    /// A new queue manager of the same name takes the site's place.
    pub fn wipe(&mut self, site: usize) {
        let node = fresh(site, self.rng.u64(..), self.nodes[site].now);
        self.replace(site, node);
    }

    pub fn replace(&mut self, site: usize, node: Node) {
        self.nodes[site] = node;
        self.ends.retain(|_, end| end.site != site);
        self.told.retain(|(at, ..)| *at != site);
    }

    /// Breaks the connections between two sites. Each end finds out in its own time.
    pub fn cut(&mut self, one: usize, other: usize) {
        self.cuts.insert((one.min(other), one.max(other)));
        for end in self.ends.values_mut() {
            if end
                .far
                .take_if(|far| [(one, other), (other, one)].contains(&(end.site, far.0)))
                .is_some()
            {
                end.inbox.truncate(self.rng.usize(..=end.inbox.len()));
            }
        }
    }

    /// One small step of one site.
    pub fn step(&mut self) {
        let site = self.rng.usize(..self.nodes.len());
        match self.rng.u8(..20) {
            0 => self.dial(site),
            1 => {
                let elapsed = self.rng.u64(..40);
                self.nodes.iter_mut().for_each(|node| node.now += elapsed);
            }
            2..9 => drop(self.nodes[site].work().unwrap()),
            _ => self.read(),
        }
        for site in 0..self.nodes.len() {
            while let Some((id, effect)) = self.nodes[site].effects.pop_front() {
                match id.0 >= FIRST_WIRE {
                    true => self.act(id, effect),
                    false => self.told.push((site, id, effect)),
                }
            }
        }
    }

    pub fn run(&mut self, steps: usize) {
        (0..steps).for_each(|_| self.step());
    }

    pub fn run_until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        for _ in 0..400 {
            if holds(self) {
                return;
            }
            self.run(500);
        }
        panic!("it never came to this: {what}");
    }

    fn dial(&mut self, site: usize) {
        for assignment in self.nodes[site].engine.assignments() {
            let far = NAMES.iter().position(|name| *name == assignment.attributes.url).unwrap();
            let has_end =
                |end: &End| end.site == site && end.assignment.as_ref() == Some(&assignment);
            if self.ends.values().any(has_end)
                || self.cuts.contains(&(site.min(far), site.max(far)))
            {
                continue;
            }
            let (near_id, far_id) = (ConnectionId(self.serial()), ConnectionId(self.serial()));
            let peer =
                |site: usize| Box::new(Peer { client_id: NAMES[site].into(), ..Peer::default() });
            self.nodes[far]
                .send(far_id, Command::Connect { peer: peer(site), sole: false, instance: None });
            self.nodes[site]
                .send(near_id, Command::ConnectGateway { gateway: assignment.id, peer: peer(far) });
            let assignment = Some(assignment);
            self.ends.insert(
                near_id,
                End { site, far: Some((far, far_id)), assignment, ..End::default() },
            );
            self.ends
                .insert(far_id, End { site: far, far: Some((site, near_id)), ..End::default() });
        }
    }

    fn write(&mut self, from: ConnectionId, frame: Frame) {
        if let Some(far) = self.ends[&from].far.and_then(|(_, id)| self.ends.get_mut(&id)) {
            far.inbox.push_back(frame);
        }
    }

    fn end(&mut self, id: ConnectionId, refusal: Option<Box<Refusal>>) {
        let End { site, assignment, .. } = self.ends.remove(&id).unwrap();
        self.nodes[site].send(id, Command::Disconnect { lost: true });
        if let Some(assignment) = assignment {
            let why =
                refusal.map_or(Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "lost"), |it| *it);
            self.nodes[site].engine.gateway_failed(&assignment, why);
        }
    }

    /// Has one end take a few frames, or find that it is alone.
    fn read(&mut self) {
        let Some(&id) = self.rng.choice(self.ends.keys().collect::<Vec<_>>()) else { return };
        let is_alone = self.ends[&id].far.is_none_or(|(_, far)| !self.ends.contains_key(&far));
        if is_alone && self.rng.u8(..16) == 0 {
            return self.end(id, None);
        }
        for _ in 0..self.rng.usize(1..5) {
            let end = self.ends.get_mut(&id).unwrap();
            let (site, Some(frame)) = (end.site, end.inbox.pop_front()) else { break };
            let command = match frame {
                Frame::Attach(link, None) => {
                    Command::OpenProducer { link, target: Target::Route { is_ping: false } }
                }
                Frame::Attach(link, Some(hello)) => {
                    Command::OpenProducer { link, target: Target::Link { hello, is_ping: false } }
                }
                Frame::Attached(link, standing) => {
                    let (ticket, answer) =
                        (end.offers.remove(&link).unwrap(), Box::new(Ok(standing)));
                    end.sending.insert(link, Default::default());
                    self.nodes[site].send(id, Command::Answer { link, ticket, answer });
                    Command::Credit { link, limit: 1 << 30, drain: false }
                }
                Frame::Piece(put) => {
                    let is_users =
                        |it: &baton_model::gateway::Transit| !it.heading.cargo.is_control();
                    let transit = put.facts.requests.as_ref().and_then(|it| it.transit.as_ref());
                    self.carried[site] += u64::from(!put.more && transit.is_some_and(is_users));
                    Command::Put(put)
                }
                Frame::Accepted(link, tag) => {
                    crate::client::accept(link, DeliveryId(tag.into()), None)
                }
                Frame::Detach(link, refusal) if end.advert_link == Some(link) => {
                    return self.end(id, refusal);
                }
                Frame::Detach(link, refusal) => {
                    let refusal = refusal.unwrap_or(
                        Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "closed").into(),
                    );
                    match (end.offers.remove(&link), end.sending.contains_key(&link)) {
                        (Some(ticket), _) => {
                            Command::Answer { link, ticket, answer: Box::new(Err(*refusal)) }
                        }
                        (_, true) => Command::Sever { link, refusal },
                        _ => Command::Close { link, for_good: true },
                    }
                }
                Frame::Advert(server, advert) => Command::Advert { server, advert },
                Frame::Close(refusal) => return self.end(id, refusal),
            };
            let node = &mut self.nodes[site];
            node.engine.handle(id, command, node.now);
        }
        self.nodes[self.ends[&id].site].step();
    }

    /// Does with an effect what a connection's task does.
    fn act(&mut self, id: ConnectionId, effect: Effect) {
        let link = LinkId(self.serial());
        let Some(end) = self.ends.get_mut(&id) else { return };
        let frame = match effect {
            Effect::Offer { ticket, hello, .. } => {
                end.offers.insert(link, ticket);
                Frame::Attach(link, Some(hello))
            }
            Effect::Advert { server, advert } => {
                if *end.advert_link.get_or_insert(link) == link {
                    self.write(id, Frame::Attach(link, None));
                }
                Frame::Advert(server, advert)
            }
            Effect::Standing { link, standing } => Frame::Attached(link, *standing),
            Effect::Confirmed { link, tag, refusal, .. } => {
                assert_eq!(refusal, None, "a link ends instead of refusing one message");
                Frame::Accepted(link, tag.unwrap())
            }
            Effect::Deliver { link, delivery } => {
                let Some((waiting, _)) = end.sending.get_mut(&link) else { return };
                waiting.push_back(delivery);
                let head = (waiting.len() == 1).then(|| waiting[0].head.clone());
                return head.into_iter().for_each(|head| self.send(id, link, head));
            }
            Effect::Chunk { link, bytes } => {
                return bytes.into_iter().for_each(|it| self.send(id, link, it));
            }
            Effect::Closed { link, refusal } => {
                end.sending.remove(&link);
                Frame::Detach(link, refusal)
            }
            Effect::Disconnected { refusal } => {
                self.write(id, Frame::Close(refusal.clone()));
                return self.end(id, refusal);
            }
            _ => return,
        };
        self.write(id, frame);
    }

    /// Sends the next chunk on a link, and all that can follow it without a fetch.
    fn send(&mut self, id: ConnectionId, link: LinkId, mut bytes: Bytes) {
        loop {
            let end = self.ends.get_mut(&id).unwrap();
            let (site, Some((waiting, sent))) = (end.site, end.sending.get_mut(&link)) else {
                return;
            };
            *sent += bytes.len();
            let more = *sent < waiting[0].size as usize;
            let frame = piece(link, &waiting[0], bytes, more);
            let command = match more {
                true => Command::FetchChunk {
                    link,
                    rest: waiting[0].rest.unwrap(),
                    index: (*sent / CHUNK_BYTES) as u32,
                },
                false => Command::Written { link, weight: waiting.pop_front().unwrap().weight() },
            };
            *sent *= usize::from(more);
            let next = waiting.front().filter(|_| !more).map(|delivery| delivery.head.clone());
            self.write(id, frame);
            self.nodes[site].send(id, command);
            let Some(head) = next else { return };
            bytes = head;
        }
    }
}
