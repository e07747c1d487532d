"""What a push's answers mean for each id. No server is involved."""

from toolkit.documents.model.built import Built
from toolkit.search.verdicts import Pushed
from toolkit.sync.conflicts import Outcome, Request, conclude, start_over

BUILT = Built(sources={1: b"{}", 2: b"{}", 3: None})


def test_accepted_documents_are_done_and_absent_ones_count_as_deleted():
    assert conclude(Request([1, 2, 3]), BUILT, Pushed(), ()) == (Outcome([1, 2, 3], deleted=1), [])


def test_a_document_fails_alone_whether_it_is_rejected_or_cannot_be_built():
    built = Built(BUILT.sources, failed={4: "raised"})

    outcome, following = conclude(Request([1, 2, 4]), built, Pushed(rejected={2: "refused"}), ())

    assert (outcome, following) == (Outcome([1], {2: "refused", 4: "raised"}), [])


def test_an_unsent_document_comes_back_with_no_attempt_counted():
    assert conclude(Request([1, 2]), BUILT, Pushed(unsent={2}), ()) == (Outcome([1]), [Request([2])])


def test_a_conflict_is_built_again_above_the_stored_version_and_only_once():
    outcome, (again,) = conclude(Request([1, 2, 3]), BUILT, Pushed(conflicts={1: 70, 2: 90}), ())
    assert (outcome.done, again.ids, again.above, again.attempt) == ([3], [1, 2], 90, 1)

    assert conclude(again, BUILT, Pushed(conflicts={1: 95}), ()) == (Outcome([1, 2]), [])


def test_a_stored_version_that_would_exhaust_the_counter_is_not_followed():
    outcome, following = conclude(Request([1]), BUILT, Pushed(conflicts={1: 2**63 - 1}), ())

    assert "rebuild the index" in outcome.failed[1] and not following


def test_a_document_that_was_written_after_its_delete_is_built_again():
    assert conclude(Request([1, 2]), BUILT, Pushed(created=[1, 2]), {2}) == (Outcome([1]), [Request([2], 1)])


def test_an_id_in_another_spelling_shares_the_fate_of_its_document():
    built = Built(sources={"us": None, "US": b"{}"}, stored_ids={"us": "US"})

    assert conclude(Request(["us"]), built, Pushed(), ())[0] == Outcome(["us"])
    assert conclude(Request(["us"]), built, Pushed(rejected={"US": "refused"}), ())[0].failed == {
        "us": "refused"
    }


def test_a_batch_that_proved_nothing_comes_back_in_halves():
    assert start_over(Request([1, 2, 3], attempt=1)) == [Request([1, 2], 2), Request([3], 2)]
