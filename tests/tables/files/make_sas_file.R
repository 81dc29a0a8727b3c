# Invented data. Run in this folder.
visits <- data.frame(
  id = c("007", "b", "c"), weight = c(70.5, haven::tagged_na("A"), -1.25), sex = c(1, 2, NA),
  day = as.Date(c("2018-05-06", "1880-05-06", NA)),
  seen = as.POSIXct(c("2018-05-06 06:00", "1880-05-07 00:00", NA), tz = "UTC"),
  waited = hms::hms(hours = c(12, 36, NA))
)
attr(visits$sex, "format.sas") <- "SEX"
haven::write_sas(visits, "visits.sas7bdat")
