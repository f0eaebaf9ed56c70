//! Who counts as a neighbour: strangers, replays, clashing ids and one-way links.

use super::*;

fn pair() -> Room {
    let mut room = Room::with(Rule::Cover, &[10, 90], &[(0, 1)]);
    room.run(5000);
    room
}

impl Room {
    fn sent_by(&self, node: usize) -> Vec<Vec<u8>> {
        self.sent.iter().filter(|(from, _)| *from == node).map(|(_, it)| it.clone()).collect()
    }

    fn replay(&mut self, from: usize, to: usize, recorded: &[Vec<u8>]) {
        for bytes in recorded {
            let replies = self.hand(from, to, bytes);
            self.carry_out(to, replies);
        }
    }
}

#[test]
fn a_newcomers_first_beacon_makes_it_everyones_neighbour() {
    let mut room = pair();
    let newcomer = room.add(Rule::Cover, 50);
    (0..2).for_each(|old| room.link(old, newcomer));
    room.run(10);
    assert_eq!([0, 1, 2].map(|node| room.neighbours(node)), [[1, 2], [0, 2], [0, 1]]);
    assert_eq!(room.nodes[newcomer].neighbours().filter(|it| it.is_server).count(), 1);
}

#[test]
fn two_parties_in_one_room_notice_but_ignore_each_other() {
    let mut room = Room::with(Rule::Cover, &[10, 20, 30, 40], &everyone_linked(4));
    for node in [2, 3] {
        let (secret, random) = (Secret::from_bytes([8; 16]), Random::new(node as u64));
        room.nodes[node] = Neighbourhood::new(room.now, &secret, random, Rule::Cover);
    }
    room.run(5000);
    assert_eq!([0, 1, 2, 3].map(|node| room.neighbours(node)), [[1], [0], [3], [2]]);
    assert_eq!(room.servers(), [1, 3]);
    assert!(room.nodes.iter().all(Neighbourhood::heard_other_party));
    assert!(!pair().nodes[0].heard_other_party());
}

#[test]
fn forged_and_truncated_packets_get_no_reply_and_change_nothing() {
    let mut room = pair();
    let mut recorded = room.sent_by(1);
    recorded.push(room.nodes[1].query());
    let stranger = room.add(Rule::Cover, 50);
    for (to, bytes) in recorded.iter().flat_map(|bytes| [(0, bytes), (stranger, bytes)]) {
        let cut = (0..bytes.len()).map(|length| bytes[..length].to_vec());
        let flipped = (0..8 * bytes.len()).map(|bit| {
            let mut forged = bytes.clone();
            forged[bit / 8] ^= 1 << (bit % 8);
            forged
        });
        for forged in cut.chain(flipped) {
            assert!(room.hand(1, to, &forged).is_empty());
            assert!(!room.nodes[to].hear_over_link(room.now, &contact(7), &forged));
        }
    }
    assert_eq!((room.neighbours(0), room.neighbours(stranger)), (vec![1], vec![]));
}

#[test]
fn replays_neither_keep_nor_make_a_neighbour_even_if_it_answers_from_afar() {
    let mut room = pair();
    // Past 256 beacons, an old one has the same visible count as the next.
    room.run(150_000);
    let recorded = [room.sent_by(0), room.sent_by(1)];
    room.links.clear();
    room.routed = true;
    for second in 1..12 {
        room.replay(0, 1, &recorded[0]);
        room.replay(1, 0, &recorded[1]);
        room.run(1000);
        if second >= 9 {
            assert_eq!((room.neighbours(0), room.neighbours(1)), (vec![], vec![]), "{second} s");
        }
    }
}

#[test]
fn a_replay_does_not_bring_back_an_old_role() {
    let mut room = pair();
    let recorded = room.sent_by(1);
    room.weights[1] = 0;
    room.run(150_000);
    room.replay(1, 0, &recorded);
    assert!(room.nodes[0].neighbours().map(|it| (it.weight, it.is_server)).eq([(0, false)]));
}

#[test]
fn a_one_way_link_makes_no_neighbour_even_if_replies_are_routed() {
    for routed in [false, true] {
        let mut room = Room::with(Rule::Cover, &[10, 90], &[]);
        (room.links, room.routed) = ([(1, 0)].into(), routed);
        room.run(15_000);
        room.sent.clear();
        for _ in 0..200 {
            room.run(100);
            assert_eq!([room.neighbours(0), room.neighbours(1), room.servers()], [[]; 3]);
        }
        assert!(room.sent_by(0).iter().filter(|bytes| bytes.len() != 20).count() <= 20);
    }
}

#[test]
fn a_link_that_becomes_one_way_is_dropped_at_both_ends() {
    for (routed, lost) in [(false, (0, 1)), (false, (1, 0)), (true, (0, 1)), (true, (1, 0))] {
        let mut room = pair();
        room.routed = routed;
        room.links.remove(&lost);
        room.run(9000);
        assert_eq!((room.neighbours(0), room.neighbours(1)), (vec![], vec![]));
        room.link(0, 1);
        room.run(4000);
        assert_eq!((room.neighbours(0), room.neighbours(1)), (vec![1], vec![0]));
    }
}

#[test]
fn clashing_ids_within_two_hops_are_told_apart_and_drawn_again() {
    for (connected, twins) in [(false, [0, 1]), (false, [0, 2]), (true, [0, 1]), (true, [0, 2])] {
        let mut room = Room::with(Rule::Cover, &[50, 40, 50], &[(0, 1), (1, 2)]);
        room.connected = connected;
        room.nodes[twins[1]].me.id = room.nodes[twins[0]].me.id;
        room.run(100);
        assert_eq!(room.neighbours(1), [0, 2]);
        room.run(3000);
        assert_ne!(room.nodes[twins[0]].me.id, room.nodes[twins[1]].me.id);
        assert_eq!((room.neighbours(1), room.servers()), (vec![0, 2], vec![1]));
    }
}

#[test]
fn a_restarted_node_replaces_its_own_entry() {
    let mut room = pair();
    room.nodes[1] = Neighbourhood::new(room.now, &SECRET, Random::new(9), Rule::Cover);
    room.run(10);
    assert!(room.nodes[0].neighbours().map(|it| it.is_server).eq([false]));
}

#[test]
fn game_traffic_keeps_a_silent_neighbour_for_two_more_seconds_only() {
    let lifetime_ms = |with_traffic| {
        let mut room = pair();
        room.links.clear();
        (0..20_000).step_by(50).find(|_| {
            if with_traffic {
                room.nodes[0].note_traffic(room.now, contact(1).node);
            }
            room.run(50);
            room.neighbours(0).is_empty()
        })
    };
    assert_eq!(lifetime_ms(true), Some(lifetime_ms(false).unwrap() + 2000));
}

#[test]
fn a_query_finds_a_far_member_once_and_makes_no_neighbour() {
    let mut room = Room::with(Rule::Cover, &[10, 90], &[]);
    room.routed = true;
    let query = [room.nodes[0].query()];
    room.replay(0, 1, &query);
    let answer = room.sent_by(1);
    assert!(room.nodes[0].found().eq([&contact(1)]) && room.neighbours(0).is_empty());

    let too_soon = room.nodes[0].query();
    assert!(room.hand(0, 1, &too_soon).is_empty());
    for _ in 0..8 {
        room.run(5000);
        assert!(room.hand(0, 1, &query[0]).is_empty());
        room.replay(1, 0, &answer);
    }
    assert_eq!(room.nodes[0].found().count(), 0);
}
