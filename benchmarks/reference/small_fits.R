# A glm for each site, of the first few sites or of all.

data <- readRDS(inputs[1L])
few <- data[data$site < as.integer(inputs[2L]), ]
by_site <- function(rows) {
  lapply(split(rows, rows$site), function(site) coef(summary(glm(y ~ x + z, binomial, site))))
}

cases <- list(few = function() by_site(few), all = function() by_site(data))
