use super::acquaintances::Acquaintances;
use super::card::*;
use super::chart::{Chart, Part, Plot};
use super::links::in_turns;
use super::*;
use crate::hosting::{Code, CodeError, Kind, Ticket, TicketError};
use crate::stream::MAX_DATAGRAM;
use crate::world::{EntityId, Epoch, Profile, TickNo};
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
    let text =
        Ticket { kind: Kind::Party, secret: SECRET, members: vec![contact(1)], relays: Vec::new() }
            .to_string();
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
fn a_ticket_has_these_letters() {
    let ticket = Ticket {
        kind: Kind::Party,
        secret: SECRET,
        members: vec![contact(1)],
        relays: vec!["r".into()],
    };
    assert_eq!(
        ticket.to_string(),
        "zonemeshaadqobyha4dqobyha4dqobyha4dqcaibaeaqcaibaeaqcaibaeaqcaibaeaqcaibaeaqcaibaeaqcaibaeah6aaaagqb6aiboir7ya2m"
    );
}

#[test]
fn every_item_has_a_turn_before_any_has_another() {
    let at = |items, seconds: u64| in_turns(Time::START + ms(1000 * seconds), items, 2, ms(2000));
    let items = &[1, 2, 3][..];
    assert_eq!(
        [0, 1, 2, 4].map(|seconds| at(items, seconds)),
        [&[1, 2][..], &[1, 2], &[3], &[1, 2]]
    );
    assert!(at(&[], 5).is_empty());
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
        is_resumed: false,
        is_central: false,
        players: 128,
        owner: persona,
        backers: [vec![backer; 3], vec![silent; 3]].concat(),
    };
    let card = Card {
        degree: 512,
        stance: Stance::Owning(court),
        yielded: Some(reign),
        elected: Some(Medium::Radio),
        ..Card::first(addrs.clone(), 99)
    };
    let plot = Plot { initials: [0; 4], part: Part::Player, uses: 0 };
    let chart = Chart { plots: vec![plot; MAX_PLAYERS], appointed: vec![0; MAX_PLAYERS] };
    let mut acquaintances = Acquaintances::default();
    for node in (0..20).map(|number| contact(number).node) {
        acquaintances.note(Time::START, node, &addrs, false);
        acquaintances.name(node, &"n".repeat(Profile::MAX_NAME_BYTES));
    }
    let enclosures = [
        Enclosure::Card(Box::new(card)),
        Enclosure::Chart(u32::MAX, chart),
        Enclosure::Introductions(u32::MAX, acquaintances.introduce(0).1),
    ];
    let bid = Bid { number: u32::MAX, against: reign, score: Score { players: 128, ticks: tick } };
    for enclosure in enclosures {
        let pulse = Pulse {
            stamp,
            echo: Some((stamp, u32::MAX)),
            wants_reply: true,
            keep: true,
            card_version: u32::MAX,
            enclosure: Some(enclosure),
            has: Versions { card: u32::MAX, chart: u32::MAX, introductions: u32::MAX },
            owner_silence_ms: None,
            owner_trip_us: None,
            contest: ContestWords { bid: Some(bid), beaten: Some(u32::MAX) },
        };
        assert!(postcard::to_stdvec(&Word::Pulse(pulse)).unwrap().len() < MAX_DATAGRAM);
    }
}
