//! Each note reaches the file exactly once, wherever a delivery was interrupted.

use std::fs;

use crate::home::{Home, post};

#[tokio::test]
async fn a_delivery_that_a_crash_cut_short_is_completed_and_not_repeated() {
    let line = |id, text| format!("{{\"id\":{id},\"text\":\"{text}\"}}\n");
    let (before, batch) = (line(1, "same"), line(2, "same") + &line(3, "{"));
    let first = line(2, "same").len();
    for written in [0, 1, first - 1, first, batch.len() - 3, batch.len()] {
        let home = Home::new();
        let (mut service, _) = home.start(&[]).await;
        service.terminate();
        service.exit().await.code(0);
        // The crash came before the commit, and another note has been added since.
        home.sql(
            "insert into notes (text) values ('same'), ('same'), ('{'), ('later');
             insert into outbox values (2), (3), (4);",
        )
        .await;
        fs::write(home.path("delivered.jsonl"), before.clone() + &batch[..written]).unwrap();

        let _service = home.start(&[]).await;
        assert_eq!(home.delivered().await, ["same", "same", "{", "later"], "after {written} bytes");
    }
}

#[tokio::test]
async fn notes_wait_in_the_outbox_while_the_file_cannot_be_written() {
    let home = Home::new();
    fs::create_dir(home.path("delivered.jsonl")).unwrap();
    let (service, address) = home.start(&[]).await;
    assert_eq!(post(address, "first").await, 201);
    service.wait_for("cannot write to").await;
    assert_eq!(post(address, "second").await, 201);

    fs::remove_dir(home.path("delivered.jsonl")).unwrap();
    assert_eq!(home.delivered().await, ["first", "second"]);
}

#[tokio::test]
async fn two_instances_on_one_database_deliver_each_note_once_and_in_order() {
    let home = Home::new();
    let instances = [home.start(&[]).await, home.start(&[]).await];
    let texts = Vec::from_iter((0..40).map(|n| n.to_string()));
    for (text, (_, address)) in texts.iter().zip(instances.iter().cycle()) {
        assert_eq!(post(*address, text).await, 201);
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(home.delivered().await, texts);
}
