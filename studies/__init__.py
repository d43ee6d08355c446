"""Speed, accuracy and error-rate studies. Each module is a script; the tests reuse the calibration study's cells."""
