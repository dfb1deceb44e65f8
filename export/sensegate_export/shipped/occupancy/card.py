"""What the bundle says about its data and its limits."""

_REPORTED = "CC BY 4.0, as other projects report it"

CREDIT = (
    f"Occupancy Detection: Candanedo and Feldheim, doi:10.24432/C5X01N ({_REPORTED})",
    f"Room Occupancy Estimation: Singh et al., doi:10.24432/C5P605 ({_REPORTED})",
    f"ROBOD: Tekler et al., doi:10.1007/s12273-022-0925-9 ({_REPORTED})",
    "Brains4Buildings Windesheim: ter Hofte, van Ravenzwaaij and Nijboer, "
    "energietransitie/twomes-dataset-windesheim-brains4buildings2022 (CC BY 4.0)",
)

CARD = {
    "data": (
        "Simulated offices, meeting rooms and homes, then six real rooms among them: three "
        "offices, a laboratory and two lecture rooms, with their publishers' labels."
    ),
    "split": (
        "Six models were each tuned without one room, and played that room through the engine. "
        "Those are the scores for unseen rooms. This model averages their weights, so it has "
        "learned from all six. No score is blind: the design and the detector's settings were "
        "chosen with the unseen rooms' scores and both of the UCI office's test parts in view, "
        "though those parts were never trained on. Motion is scored in the laboratory alone, "
        "whose label is a count of people."
    ),
    "limits": (
        "No real home was measured, and only one real motion sensor. Darkness counts against "
        "occupancy unless the air changes clearly, so send no light from a bedroom. Without light "
        "or motion, a change shows only once the air has changed. Temperature and humidity alone "
        "are weak evidence. Lamps left on, bright daylight, a neighbour's air or a pet can "
        "mislead it. It is no burglar alarm or safety device."
    ),
}
