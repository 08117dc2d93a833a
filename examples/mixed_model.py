"""From missing values to a table and a figure: ozone in New York, with an effect for each month."""

import rbridge as rb
from rbridge.methods.imputation import pool

# Ozone or sunlight is missing on 42 of the 153 days.
air = rb.datasets.load("datasets", "airquality").astype({"Month": "category"})
variables = "~ Ozone + Solar.R + Wind + Temp + Month"
imputed = rb.hmisc.areg_impute(variables, air, n_impute=10, match="closest", seed=1)

formula = "Ozone ~ Solar.R + Wind + ns(Temp, 2) + (1 | Month)"
fits = [rb.fit("lme4::lmer", formula, frame) for frame in imputed]
print(pool(fits).test(["ns(Temp, 2)1", "ns(Temp, 2)2"]))

before = rb.effects.slopes(rb.fit("lme4::lmer", formula, air), by=True, re_form="NA")
after = pool(rb.effects.slopes(fit, by=True, re_form="NA") for fit in fits)
table = rb.table({"Complete cases": before, "Imputed": after})
table.save("ozone.html")
print(table)

weather = {"Temp": range(60, 96, 5), "Wind": [5, 12]}
curves = pool(rb.effects.predictions(fit, at=weather, by=True, re_form="NA") for fit in fits)
curves.plot()[0].figure.savefig("ozone.png")
