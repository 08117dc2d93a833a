# The profile for the tests on R 3.6.3. Its mgcv collects garbage many times in each bam and each
# prediction, which changes no number and takes most of those tests' time.
local({
  collect <- gc
  unlockBinding("gc", baseenv())
  assign("gc", envir = baseenv(), function(...) {
    if (environmentName(topenv(parent.frame())) != "mgcv") collect(...)
  })
  lockBinding("gc", baseenv())
})
