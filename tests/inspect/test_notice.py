from da3d_bench.data.options import DataOptions


def test_a_run_names_the_likely_up_axis_unless_one_was_given(write_plants):
    write_plants("lab/maize", 3)
    source = write_plants("lab/tomato", 3, seed=1).parent
    target = write_plants("field", 3, seed=2, axes=(0, 2, 1))

    def notices(**given):
        DataOptions(source=source, target=target, **given).load(notify=(found := []).append)
        return found

    (notice,) = notices()
    assert "field" in notice
    assert notice.endswith("give --target-up y.")
    assert notices(target_up="y") == notices(target_up="z") == []
