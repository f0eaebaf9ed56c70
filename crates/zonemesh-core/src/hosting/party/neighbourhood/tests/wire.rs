use super::super::beacon::{decode, encode};
use super::*;
use data_encoding::HEXLOWER;
use proptest::prelude::*;

fn id(number: u16) -> ShortId {
    ShortId(number.try_into().unwrap())
}

#[test]
fn beacons_have_these_bytes() {
    let sender = Sender { session: *b"session!", id: id(0x1234), count: 0x0105 };
    let leaving = Report {
        duty: Duty::Leaving,
        servers_heard: 2,
        server: Some(id(0xaabb)),
        other: Some(id(0xccdd)),
        ..Report::blank(99, ms(550), Figures::Load { shared: 3, dependants: 4 })
    };
    let ticket = Report {
        vote: Some(id(0xeeff)),
        ..Report::blank(7, ms(2000), Figures::Paper { degree: 300, under_way: true })
    };
    let key = SECRET.key("zonemesh party beacon");
    let all = [Says::Report(leaving), Says::Report(ticket), Says::Clash(id(0x0102))];
    let sealed = all.map(|says| Beacon::seal(&key, &sender, &says));
    assert_eq!(
        sealed.each_ref().map(|bytes| HEXLOWER.encode(bytes)),
        [
            "34120525630bbbaaddcc03044c29845a76737b7d",
            "341205c207280000ffee2c01886276150ab35e81",
            "341205030000020100000000e2f0bde2c0c202e4",
        ]
    );
    assert_eq!(
        sealed.map(|bytes| Beacon::open(&key, &bytes).ok().map(|it| it.says)),
        all.map(Some)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_member_that_says_anything_causes_no_panic(
        contents in prop::collection::vec(any::<[u8; 12]>(), 1..40),
        paper: bool,
    ) {
        let mut room = Room::with(if paper { Rule::PAPER } else { Rule::Cover }, &[50], &[]);
        room.run(1000);
        for (nth, mut content) in contents.into_iter().enumerate() {
            // Few ids and valid weights, so that the reports refer to each other.
            for at in [0, 6, 8] {
                (content[at], content[at + 1]) = (content[at] % 6, 0);
            }
            content[4] %= 100;
            let Some((id, says)) = decode(&content) else { continue };
            let sender = Sender { session: [1; 8], id, count: nth as u32 };
            prop_assert_eq!(decode(&encode(&sender, &says)), Some((id, says)));
            let bytes = Beacon::seal(&room.nodes[0].key, &sender, &says);
            room.nodes[0].hear_over_link(room.now, &contact(1 + nth % 5), &bytes);
            room.run(100);
        }
    }
}
