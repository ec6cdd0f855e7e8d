//! Random kernels. [`promote`] checks that the output verifies and that a second run does nothing.

use proptest::prelude::*;
use proptest::sample::Index;

use crate::{kernel, options, promote};

/// Two earlier surfaces to choose between, or one to access as an image or as a buffer.
#[derive(Clone, Debug)]
enum Statement {
    Select(Index, Index),
    Access(Index, bool),
}

fn statement() -> impl Strategy<Value = Statement> {
    prop_oneof![
        any::<(Index, Index)>().prop_map(|(first, second)| Statement::Select(first, second)),
        any::<(Index, bool)>().prop_map(|(surface, image)| Statement::Access(surface, image)),
    ]
}

proptest! {
    #[test]
    fn an_access_is_bindless_exactly_when_all_its_surfaces_are(
        statements in prop::collection::vec(statement(), 1..7),
        (buffers, images) in any::<(bool, bool)>(),
    ) {
        // Each surface, with whether it may be a handle and whether it may be an index.
        let mut surfaces = vec![
            ("%a".to_owned(), buffers, !buffers),
            ("%b".to_owned(), buffers, !buffers),
            ("%image".to_owned(), images, !images),
            ("255".to_owned(), false, true),
        ];
        let (mut body, mut promoted, mut possible) = (String::new(), Vec::new(), true);
        for (line, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Select(first, second) => {
                    let (first, second) = (first.get(&surfaces), second.get(&surfaces));
                    body += &format!("%v{line} = select i1 %c, i32 {}, i32 {}\n", first.0, second.0);
                    surfaces.push((format!("%v{line}"), first.1 || second.1, first.2 || second.2));
                }
                Statement::Access(surface, image) => {
                    let (name, handle, index) = surface.get(&surfaces);
                    let (kind, rest) = if *image { ("media", ", i32 8, i32 0, i32 0") } else { ("oword", "") };
                    body += &format!(
                        "%v{line} = call <8 x i32> @llvm.genx.{kind}.ld.v8i32(i32 0, i32 {name}, i32 0{rest})\n"
                    );
                    possible &= !handle || !index && if *image { images } else { buffers };
                    promoted.extend(handle.then(|| format!("i32 {name})\n  %v{line} = call")));
                }
            }
        }
        let outcome = promote(&kernel(&body), options(buffers, images, false));
        prop_assert_eq!(outcome.is_ok(), possible, "{:?}", outcome);
        if let Ok(output) = outcome {
            prop_assert_eq!(output.matches("call void @llvm.genx.write.predef").count(), promoted.len());
            prop_assert!(promoted.iter().all(|write| output.contains(write)), "{}", output);
        }
    }
}
