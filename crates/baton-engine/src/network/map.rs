//! The ways through a network of routes, worked out from every server's advert.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use baton_model::gateway::{Advert, Neighbour};

pub type Adverts<'a> = BTreeMap<&'a str, &'a Advert>;

/// Another server, as this one sees it.
#[derive(Debug, PartialEq, Eq)]
pub struct Server {
    /// The next to store a message for it: the first that every way there passes, else itself.
    /// Any server between could fail with the message, though a way round it is left.
    pub depot: String,
    /// The neighbour on the shortest way there, whether or not that is up.
    pub neighbour: String,
    /// The shortest way that is up, itself last; or nothing.
    pub path: Vec<String>,
    /// Zones let it have the publications that are made here.
    pub hears: bool,
}

/// The routes from a server that both ends define. This one knows its own first hand.
fn routes<'a>(
    (me, adverts): (&str, &Adverts<'a>),
    from: &str,
) -> impl Iterator<Item = (&'a str, &'a Neighbour, bool)> {
    let listed = adverts.get(from).copied().into_iter().flat_map(|advert| &advert.neighbours);
    listed.filter_map(move |(to, route)| {
        let back = adverts.get(&**to).and_then(|advert| advert.neighbours.get(from));
        let is_up_there = if from == me { true } else { back?.is_up };
        Some((&**to, route, route.is_up && is_up_there))
    })
}

/// Each server that can be reached, with the one before it.
fn search<'a>(
    network @ (me, _): (&'a str, &Adverts<'a>),
    may_enter: impl Fn(&str, bool) -> bool,
) -> BTreeMap<&'a str, &'a str> {
    let (mut before, mut next) = (BTreeMap::new(), VecDeque::from([me]));
    while let Some(from) = next.pop_front() {
        for (to, _, is_up) in routes(network, from) {
            if to != me && may_enter(to, is_up) && !before.contains_key(to) {
                before.insert(to, from);
                next.push_back(to);
            }
        }
    }
    before
}

fn path<'a>(before: &BTreeMap<&'a str, &'a str>, to: &'a str) -> Vec<&'a str> {
    let back = std::iter::successors(Some(to), |server| before.get(server).copied());
    let mut path: Vec<_> = back.filter(|server| before.contains_key(server)).collect();
    path.reverse();
    path
}

/// No publication takes two routes of the same one-hop zone in a row.
fn audience<'a>(network @ (me, _): (&'a str, &Adverts<'a>)) -> BTreeSet<&'a str> {
    let (mut taken, mut next) = (BTreeSet::new(), vec![(me, me)]);
    while let Some((before, at)) = next.pop() {
        let came_by = routes(network, at).find(|it| it.0 == before);
        let zone = came_by.and_then(|it| it.1.one_hop_zone.as_ref());
        for (to, route, _) in routes(network, at).filter(|it| it.0 != me && it.0 != before) {
            if (zone.is_none() || route.one_hop_zone.as_ref() != zone) && taken.insert((at, to)) {
                next.push((at, to));
            }
        }
    }
    taken.into_iter().map(|(_, to)| to).collect()
}

/// Whether routes that are defined, up or not, lead from `from` to `to` without passing `avoided`.
pub fn joins<'a>((from, to): (&'a str, &str), avoided: &str, adverts: &Adverts<'a>) -> bool {
    from == to || search((from, adverts), |server, _| server != avoided).contains_key(to)
}

pub fn draw<'a>(me: &'a str, adverts: &Adverts<'a>) -> BTreeMap<String, Server> {
    let network = (me, adverts);
    let (defined, up) = (search(network, |_, _| true), search(network, |_, is_up| is_up));
    let audience = audience(network);
    let passed: BTreeSet<&str> = defined.values().copied().filter(|it| *it != me).collect();
    let without = passed.into_iter().map(|left| (left, search(network, |to, _| to != left)));
    let without: BTreeMap<_, _> = without.collect();
    let server = |name: &'a str| {
        let shortest = path(&defined, name);
        let is_unavoidable = |it: &&&str| **it == name || !without[*it].contains_key(name);
        Server {
            depot: shortest.iter().find(is_unavoidable).expect("it ends there").to_string(),
            neighbour: shortest[0].to_owned(),
            path: path(&up, name).into_iter().map(str::to_owned).collect(),
            hears: audience.contains(name),
        }
    };
    defined.keys().map(|name| ((*name).to_owned(), server(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `A-B` is up, `A/B` is down, and `A=B` is up in a one-hop zone.
    fn from_a(routes: &str) -> Vec<String> {
        let mut adverts = BTreeMap::<&str, Advert>::new();
        for route in routes.split(' ') {
            let (one, kind, other) = (&route[..1], &route[1..2], &route[2..]);
            let neighbour =
                Neighbour { one_hop_zone: (kind == "=").then(|| "z".into()), is_up: kind != "/" };
            for (near, far) in [(one, other), (other, one)] {
                adverts.entry(near).or_default().neighbours.insert(far.into(), neighbour.clone());
            }
        }
        let map = draw("A", &adverts.iter().map(|(name, advert)| (*name, advert)).collect());
        let deaf = |server: &Server| if server.hears { "" } else { " deaf" };
        map.iter()
            .map(|(to, it)| format!("{to} at {} by {}{}", it.depot, it.path.concat(), deaf(it)))
            .collect()
    }

    #[test]
    fn only_a_server_that_cannot_be_avoided_stores() {
        assert_eq!(from_a("A-B B-C"), ["B at B by B", "C at B by BC"]);
        assert_eq!(from_a("A-B B-C A/C C-D"), ["B at B by B", "C at C by BC", "D at C by BCD"]);
        assert_eq!(from_a("A/B B-C"), ["B at B by ", "C at B by "]);
    }

    #[test]
    fn a_one_hop_zone_ends_at_neighbours_but_other_zones_go_on() {
        assert_eq!(from_a("A=B B=C B-D"), ["B at B by B", "C at B by BC deaf", "D at B by BD"]);
    }
}
