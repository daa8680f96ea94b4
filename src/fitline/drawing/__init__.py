"""What every picture and page is drawn with, the core's own and an application's alike."""
