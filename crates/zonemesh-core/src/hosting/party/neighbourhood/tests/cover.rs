use super::*;

#[test]
fn a_pair_elects_its_fitter_half_and_a_lone_node_nobody() {
    let mut room = Room::with(Rule::Cover, &[30, 60, 99], &[(0, 1)]);
    room.run(1000);
    assert_eq!((room.servers(), room.neighbours(0)), (vec![1], vec![1]));
    room.run(30_000);
    assert_eq!(room.servers(), [1]);
}

#[test]
fn a_full_room_settles_on_two_servers() {
    let mut room = Room::new(1);
    for node in 0..128 {
        room.add(Rule::Cover, 50);
        (0..node).for_each(|other| room.link(node, other));
    }
    room.run(15_000);
    assert_eq!(room.servers().len(), 2);
}
