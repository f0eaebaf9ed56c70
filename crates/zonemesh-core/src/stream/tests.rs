use super::spans::without;
use super::{Lane, Receiver, Repairs, Segment, Sender};
use crate::Time;
use crate::codec::BitWriter;
use crate::time::ms;
use crate::world::{CellId, Random, Realm};
use std::collections::BTreeSet;

/// Sends `messages` over a link that loses, repeats and reorders, and returns what was delivered.
fn carry(messages: &[Vec<u8>], loss: f32, random: &mut Random) -> Vec<Vec<u8>> {
    let (mut sender, mut receiver) = (Sender::new(Lane::Frames, 5), Receiver::new(5));
    let (mut now, mut queued) = (Time::START, messages.iter());
    let (mut down, mut up, mut delivered) = (Vec::<Vec<u8>>::new(), Vec::new(), Vec::new());
    while delivered.len() < messages.len() && now < Time::START + ms(36_000_000) {
        now = now + ms(20);
        queued.by_ref().take(2).for_each(|message| {
            let mut bits = BitWriter::default();
            message.iter().for_each(|&byte| bits.put(byte.into(), 8));
            sender.push(&bits);
        });
        sender.repair(now, Repairs::Prompt, |datagram| down.push(datagram.to_vec()));
        sender.transmit(now, |datagram| down.push(datagram.to_vec()));
        for datagram in down.extract_if(.., |_| random.chance(0.7)).collect::<Vec<_>>() {
            if random.chance(0.1) {
                down.push(datagram.clone());
            }
            if !random.chance(loss) {
                let deliver = |message: &[u8]| {
                    delivered.push(message.to_vec());
                    Ok(())
                };
                receiver.receive(&Segment::parse(&datagram).unwrap(), deliver).unwrap();
            }
        }
        up.extend((!random.chance(loss)).then(|| receiver.ack()));
        up.extract_if(.., |_| random.chance(0.7)).for_each(|ack| _ = sender.on_ack(now, ack));
    }
    delivered
}

#[test]
fn a_feed_delivers_every_message_once_and_in_order_through_loss_and_reordering() {
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let length = |random: &mut Random| {
            if random.chance(0.02) { 200_000 } else { 1 + random.below(3000) }
        };
        let messages: Vec<Vec<u8>> =
            (0..100).map(|n| vec![n; length(&mut random) as usize]).collect();
        assert!(carry(&messages, seed as f32 / 100.0, &mut random) == messages, "seed {seed}");
    }
}

#[test]
fn a_feed_runs_through_a_whole_cycle_of_its_numbers() {
    let messages: Vec<_> = (0..70_000_u32).map(|n| n.to_le_bytes().to_vec()).collect();
    assert!(carry(&messages, 0.1, &mut Random::new(1)) == messages);
}

#[test]
fn spans_subtract_as_sets_do() {
    let mut random = Random::new(1);
    for _ in 0..2000 {
        let mut draw = || {
            let ends: BTreeSet<_> = (0..random.below(9)).map(|_| random.below(20) as i32).collect();
            let ends: Vec<_> =
                ends.into_iter().map(|column| Realm::default().cell(column, 0)).collect();
            ends.chunks_exact(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>()
        };
        let (set, taken) = (draw(), draw());
        let rest = without(&set, &taken);
        for cell in (0..20).map(|column| Realm::default().cell(column, 0)) {
            let count = |spans: &[std::ops::Range<CellId>]| {
                spans.iter().filter(|s| s.contains(&cell)).count()
            };
            assert_eq!(count(&rest), usize::from(count(&set) > count(&taken)));
        }
    }
}
