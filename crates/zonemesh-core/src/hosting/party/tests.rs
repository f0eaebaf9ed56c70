use super::card::*;
use super::discovery::Discovery;
use super::*;
use crate::stream::MAX_DATAGRAM;
use crate::world::{EntityId, Epoch, TickNo};
use crate::zone::Lineage;

const SECRET: Secret = Secret::from_bytes([7; 16]);

fn contact(number: u8) -> Contact {
    Contact::new(NodeId::from_bytes([number; 32]), &[SocketAddr::from(([127, 0, 0, number], 4000))])
}

#[test]
fn a_code_ignores_case_and_surrounding_space() {
    assert_eq!(" Kitchen\n".parse::<Code>(), "kitchen".parse());
    assert_eq!("  ".parse::<Code>(), Err(CodeError::Empty));
    assert_eq!("a\u{1b}[2J".parse::<Code>(), Err(CodeError::NotText));
    assert_eq!("zm-my-own-code".parse::<Code>().unwrap().to_string(), "zm-my-own-code");
}

#[test]
fn a_mistyped_generated_code_is_caught() {
    let code = Code::generate(std::array::from_fn(|i| i as u8 * 7));
    let text = code.to_string();
    assert_eq!(text.to_uppercase().replace('0', "O").parse(), Ok(code));
    for (at, _) in text.char_indices().skip(3).filter(|(_, c)| *c != '-') {
        let wrong = if &text[at..=at] == "x" { "y" } else { "x" };
        for replacement in [wrong, ""] {
            let typed = format!("{}{replacement}{}", &text[..at], &text[at + 1..]);
            assert_eq!(typed.parse::<Code>(), Err(CodeError::Mistyped), "{typed}");
        }
    }
}

#[test]
fn a_ticket_survives_line_breaks_and_any_damage_is_named() {
    let text = Ticket { secret: SECRET, members: vec![contact(1)] }.to_string();
    let wrapped = format!(" {}\r\n{} ", &text[..50], text[50..].to_uppercase());
    assert_eq!(wrapped.parse::<Ticket>().unwrap().members, [contact(1)]);
    assert_eq!("kitchen".parse::<Ticket>().unwrap_err(), TicketError::NotATicket);
    for at in "zonemesh".len()..text.len() {
        let changed = format!(
            "{}{}{}",
            &text[..at],
            if &text[at..=at] == "a" { "q" } else { "a" },
            &text[at + 1..]
        );
        for damaged in [&changed, &text[..at]] {
            assert_eq!(damaged.parse::<Ticket>().unwrap_err(), TicketError::Damaged);
        }
    }
}

#[test]
fn the_largest_pulse_fits_in_a_datagram() {
    let addrs = vec![SocketAddr::from(([0xffff_u16; 8], u16::MAX)); Contact::MAX_ADDRS];
    let (tick, epoch) = (TickNo(1 << 34), Epoch(1 << 20));
    let lineage =
        (0..20).fold(Lineage::found(epoch, 0), |lineage, _| lineage.continued(tick, epoch, 0));
    let persona =
        Persona { name: "n".repeat(Profile::MAX_NAME_BYTES), avatar: Some(EntityId::first(epoch)) };
    let backer = Courtier {
        contact: Contact::new(contact(1).node, &addrs),
        persona: persona.clone(),
        ready: true,
    };
    let (reign, stamp) =
        (lineage.reign(), Stamp { session: u64::MAX, at: Time::START + ms(1 << 35) });
    let silent = Courtier {
        contact: Contact::new(contact(1).node, &[]),
        persona: Persona::default(),
        ready: false,
    };
    let court = Court {
        lineage,
        players: 128,
        owner: persona,
        backers: [vec![backer; 3], vec![silent; 3]].concat(),
    };
    let card = Card {
        addrs,
        weight: 99,
        degree: 512,
        stance: Stance::Owning(court),
        claim: None,
        leaving: true,
        yielded: Some(reign),
    };
    let bid = Bid { number: u32::MAX, against: reign, score: Score { players: 128, ticks: tick } };
    let pulse = Pulse {
        stamp,
        echo: Some((stamp, u32::MAX)),
        wants_reply: true,
        keep: true,
        card_version: u32::MAX,
        card: Some(Box::new(card)),
        has_version: u32::MAX,
        owner_silence_ms: None,
        contest: ContestWords { bid: Some(bid), beaten: Some(u32::MAX) },
        introductions: Vec::new(),
    };
    assert!(postcard::to_stdvec(&Word::Pulse(pulse)).unwrap().len() < MAX_DATAGRAM);
}

/// Two nodes on one network, and all that they have sent.
struct Room {
    nodes: [Discovery; 2],
    sent: Vec<(usize, Vec<u8>)>,
}

impl Room {
    fn new(secrets: [Secret; 2]) -> Self {
        let mut random = Random::new(1);
        let nodes =
            secrets.map(|secret| Discovery::new(Time::START, &secret, Random::new(random.bits())));
        let mut room = Self { nodes, sent: Vec::new() };
        let mut actions = VecDeque::new();
        room.nodes[0].advance(Time::START, 50, true, &mut actions);
        let mut pending: VecDeque<_> = actions.into_iter().map(|action| (0, action)).collect();
        while let Some((from, Action::Beacon(bytes) | Action::Reply(_, bytes))) =
            pending.pop_front()
        {
            pending.extend(
                room.hand(Time::START, 1 - from, &bytes).into_iter().map(|a| (1 - from, a)),
            );
            room.sent.push((from, bytes));
        }
        room
    }

    fn hand(&mut self, now: Time, to: usize, bytes: &[u8]) -> VecDeque<Action> {
        let mut actions = VecDeque::new();
        let source = contact(1 - to as u8).addrs[0];
        self.nodes[to].handle(now, (source, bytes), (&contact(to as u8), 50), &mut actions);
        actions
    }

    fn neighbours(&self, of: usize) -> Vec<Contact> {
        self.nodes[of].neighbours().map(|(contact, ..)| contact.clone()).collect()
    }
}

#[test]
fn one_beacon_of_twenty_bytes_makes_two_nodes_neighbours() {
    let room = Room::new([SECRET; 2]);
    assert_eq!(room.sent[0].1.len(), 20);
    assert_eq!([room.neighbours(0), room.neighbours(1)], [[contact(1)], [contact(0)]]);
}

#[test]
fn a_beacon_of_another_party_gets_no_reply() {
    let room = Room::new([SECRET, Secret::from_bytes([8; 16])]);
    assert!(
        room.sent.len() == 1 && room.neighbours(1).is_empty() && room.nodes[1].heard_other_party
    );
}

#[test]
fn replayed_and_truncated_beacons_neither_keep_nor_make_a_neighbour() {
    let mut room = Room::new([SECRET; 2]);
    let recorded: Vec<_> = room.sent.iter().filter(|(from, _)| *from == 0).cloned().collect();
    for second in 1..20 {
        let now = Time::START + ms(1000 * second);
        for (_, bytes) in &recorded {
            (0..bytes.len())
                .for_each(|length| assert!(room.hand(now, 1, &bytes[..length]).is_empty()));
            room.hand(now, 1, bytes);
        }
        room.nodes[1].advance(now, 50, true, &mut VecDeque::new());
        assert_eq!(room.neighbours(1).is_empty(), second >= 5, "after {second} s");
    }
}
