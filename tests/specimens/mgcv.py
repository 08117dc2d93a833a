import rbridge as rb
from tests.specimens import ROW_MARK, marked, planted
from tests.support import dataset


def gam():
    data = marked(dataset("datasets", "airquality").head(60))
    data = data.rename(columns={"Wind": "<script>'wind"})
    return rb.mgcv.gam("Ozone ~ s(`<script>'wind`, k=4) + ns(Temp, 2)", data, weights="Day")


def gamm():
    data = dataset("nlme", "Orthodont").head(32)
    data["Subject"] = ROW_MARK + data["Subject"].astype(str)
    data["age"] = planted(data["age"])
    return rb.mgcv.gamm("distance ~ s(age, k=3)", marked(data), random={"Subject": "~1"})


def surface():
    data = marked(dataset("datasets", "airquality").head(60))
    return rb.mgcv.bam("Ozone ~ te(Wind, Temp, k=3) + s(log(Solar.R), k=3)", data)


SPECIMENS = {"Gam": gam, "Gam-surface": surface, "Gamm": gamm}
