//! What the 500 of a failed commit keeps of the response that it replaces.

use lifespan_tests::client::Http1;

use crate::each_server::{KINDS, OF_ANY_RESPONSE, OF_THE_SUCCESS, Served};

#[tokio::test]
async fn it_keeps_the_headers_that_do_not_belong_to_the_success() {
    let of_layers =
        [("access-control-allow-origin", "*"), ("vary", "origin"), ("x-request-id", "7")];
    for kind in KINDS {
        let served = Served::start(kind).await;
        let mut client = Http1::connect(served.address).await.unwrap();
        let head = "host: test\r\norigin: http://test\r\nx-request-id: 7\r\ncontent-length: 0";
        client.send(format!("POST /doomed HTTP/1.1\r\n{head}\r\n\r\n")).await.unwrap();
        let response = client.response().await.unwrap();
        assert_eq!((response.status, response.body.as_str()), (500, ""), "{kind:?}");
        for (name, value) in of_layers.into_iter().chain(OF_ANY_RESPONSE) {
            assert_eq!(response.header(name), Some(value), "{kind:?}");
        }
        for (name, _) in OF_THE_SUCCESS {
            assert_eq!(response.header(name), None, "{kind:?}");
        }
    }
}
