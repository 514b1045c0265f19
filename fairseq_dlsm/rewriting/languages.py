"""The few facts about languages that the checks cannot learn from counts: negations, numerals, titles and pronouns."""

from typing import NamedTuple


class Language(NamedTuple):
    negations: frozenset[str]
    numerals: frozenset[str]
    """Without "one", which is often an article or a pronoun."""


def _language(*lists: str) -> Language:
    return Language(*(frozenset(words.split()) for words in lists))


_LISTED = {
    "en": _language(
        "not no never nothing none nobody nowhere neither nor cannot without nay naught nought ne'er nope "
        "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt",
        "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
        "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion",
    ),
    "de": _language(
        "nicht nichts nie niemals niemand niemanden niemandem nirgends nirgendwo nein weder ohne "
        "kein keine keinen keinem keiner keines keins",
        "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf zwanzig dreißig hundert tausend",
    ),
    "fr": _language(
        "pas jamais rien aucun aucune non ni sans guère nul nulle",
        "deux trois quatre cinq six sept huit dix onze douze vingt trente cent mille",
    ),
    "es": _language(
        "no nunca jamás nada nadie ningún ninguno ninguna ni sin tampoco",
        "dos tres cuatro cinco seis siete ocho nueve diez once doce veinte treinta cien mil",
    ),
    "pt": _language(
        "não nunca jamais nada ninguém nenhum nenhuma nem sem",
        "dois duas três quatro cinco seis sete oito nove dez onze doze vinte trinta cem mil",
    ),
    "it": _language(
        "non no mai niente nulla nessuno nessun nessuna né senza neanche nemmeno",
        "due tre quattro cinque sette otto nove dieci undici dodici venti trenta cento mille",
    ),
    "nl": _language(
        "niet geen nooit niets niks niemand nergens nee noch zonder",
        "twee drie vier vijf zes zeven acht negen tien elf twaalf twintig dertig honderd duizend",
    ),
    "sv": _language("inte ej icke aldrig ingen inget inga ingenting nej", ""),
    "da, no, nb, nn": _language("ikke aldrig aldri ingen intet ingenting nej nei uden uten", ""),
    "pl": _language("nie nigdy nic nikt żaden żadna żadne ani bez", ""),
    "ro": _language("nu niciodată nimic nimeni niciun nicio nici fără", ""),
    "bs, hr, sr": _language("ne nije nisu nisam nisi nismo niste nema neće nikad nikada ništa ni bez", ""),
    "ru, uk": _language(
        "не нет ни никогда ничего ничто никто нельзя без ні ніколи нічого ніхто немає",
        "два две три четыре пять шесть семь восемь девять десять сто",
    ),
    "id, ms": _language("tidak tak bukan belum jangan tanpa nggak gak", ""),
    "hi": _language("नहीं न मत बिना", ""),
    "ar": _language("لا لم لن ليس ليست بدون", ""),
    "zh": _language("不 没 沒 无 無 未 别 別 非 没有 不是", ""),
}
LANGUAGES = {code: language for codes, language in _LISTED.items() for code in codes.split(", ")}
"""By ISO 639-1 code."""
UNLISTED = _language("", "")
HARD_TO_TELL_APART = ({"bs", "hr", "sr"}, {"da", "nb", "nn", "no"}, {"id", "ms"})

TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof", "mme", "mlle", "sra", "herr", "herrn"])
"""The word after one of these is a name, even in text without capitals."""

PERSONS = {
    LANGUAGES[code]: {word: person for person, words in enumerate(groups) for word in words.split()}
    for code, groups in {
        "en": (
            "i me my mine myself we us our ours ourselves",
            "you your yours yourself yourselves thou thee thy thine thyself ye u ur",
            "he him his himself",
            "she her hers herself",
            "they them their theirs themselves",
        ),
        "de": (
            "ich mich mir mein meine meinen meinem meiner meines wir uns unser unsere unseren unserem unserer",
            "du dich dir dein deine deinen deinem deiner deines euch euer eure ihr ihre ihren ihrem ihrer ihnen "
            "ihres sie sich",
        ),
        "fr": ("je me moi mon ma mes nous notre nos", "tu te toi ton ta tes vous votre vos"),
    }.items()
}
"""The person of each pronoun. Two styles may address someone differently, but not turn "you" into "me"."""

DUTIES = frozenset({"must", "shall", "muss", "musst", "müssen", "doit", "doivent"})
ADVICE = frozenset({"should", "could", "sollte", "solltest", "sollten", "devrait", "devraient"})
"""A duty that becomes advice has changed its meaning."""
