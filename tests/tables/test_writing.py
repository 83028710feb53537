import io

import pandas as pd

import kerassurv as ks


def test_text_stays_text_in_a_spreadsheet(capsys):
    ks.tables.write(pd.DataFrame({"=id": ["=1+1", " @SUM(A1)", "-5", "+a", "plain", None], "risk": -0.5}), None)
    written = pd.read_csv(io.StringIO(capsys.readouterr().out), keep_default_na=False)
    assert (
        written["'=id"].tolist() == ["'=1+1", "' @SUM(A1)", "-5", "'+a", "plain", ""]
        and (written["risk"] == -0.5).all()
    )


def test_two_columns_with_one_name_are_both_written(capsys):
    ks.tables.write(pd.DataFrame([["=a", "b", 1]], columns=["x", "x", "y"]), None)
    assert capsys.readouterr().out == "x,x,y\n'=a,b,1\n"
