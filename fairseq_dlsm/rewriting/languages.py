"""The few facts about languages that the checks cannot learn from counts: negations, numerals, titles and pronouns."""

from typing import NamedTuple


class Language(NamedTuple):
    common: frozenset[str]
    """Some of its commonest words, by which a corpus is recognised."""
    negations: frozenset[str]
    numerals: frozenset[str]
    """Without "one", which is often an article or a pronoun."""


def _language(*lists: str) -> Language:
    return Language(*(frozenset(words.split()) for words in lists))


LANGUAGES = {
    "en": _language(
        "the and of to is was you it",
        "not no never nothing none nobody nowhere neither nor cannot without nay naught nought ne'er nope "
        "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt",
        "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
        "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion",
    ),
    "de": _language(
        "der die und ist ich das nicht zu",
        "nicht nichts nie niemals niemand niemanden niemandem nirgends nirgendwo nein weder ohne "
        "kein keine keinen keinem keiner keines keins",
        "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf zwanzig dreißig hundert tausend",
    ),
    "fr": _language(
        "le les et est de je des vous",
        "pas jamais rien aucun aucune non ni sans guère nul nulle",
        "deux trois quatre cinq six sept huit dix onze douze vingt trente cent mille",
    ),
    "es": _language(
        "el los y es de que la por",
        "no nunca jamás nada nadie ningún ninguno ninguna ni sin tampoco",
        "dos tres cuatro cinco seis siete ocho nueve diez once doce veinte treinta cien mil",
    ),
    "pt": _language(
        "o os e é de que não uma",
        "não nunca jamais nada ninguém nenhum nenhuma nem sem",
        "dois duas três quatro cinco seis sete oito nove dez onze doze vinte trinta cem mil",
    ),
    "it": _language(
        "il di e è che la non per",
        "non no mai niente nulla nessuno nessun nessuna né senza neanche nemmeno",
        "due tre quattro cinque sette otto nove dieci undici dodici venti trenta cento mille",
    ),
    "nl": _language(
        "de het en een van ik niet dat",
        "niet geen nooit niets niks niemand nergens nee noch zonder",
        "twee drie vier vijf zes zeven acht negen tien elf twaalf twintig dertig honderd duizend",
    ),
    "sv": _language("och att det är som en jag inte", "inte ej icke aldrig ingen inget inga ingenting nej", ""),
    "da, no": _language(
        "og at det er som en jeg ikke", "ikke aldrig aldri ingen intet ingenting nej nei uden uten", ""
    ),
    "pl": _language("i w nie się na to jest że", "nie nigdy nic nikt żaden żadna żadne ani bez", ""),
    "ro": _language("și în de la nu este cu să", "nu niciodată nimic nimeni niciun nicio nici fără", ""),
    "bs, hr, sr": _language(
        "i u je da se na za su", "ne nije nisu nisam nisi nismo niste nema neće nikad nikada ništa ni bez", ""
    ),
    "ru, uk": _language(
        "и в не на я что і що",
        "не нет ни никогда ничего ничто никто нельзя без ні ніколи нічого ніхто немає",
        "два две три четыре пять шесть семь восемь девять десять сто",
    ),
    "id": _language("yang dan di ini itu dengan tidak saya", "tidak tak bukan belum jangan tanpa nggak gak", ""),
    "hi": _language("है के में की और से का को", "नहीं न मत बिना", ""),
    "ar": _language("في من على أن إلى هذا عن لا", "لا لم لن ليس ليست بدون", ""),
    "zh": _language("的 是 了 我 在 不 有 这", "不 没 沒 无 無 未 别 別 非 没有 不是", ""),
}

TITLES = frozenset(["mr", "mrs", "ms", "dr", "prof", "mme", "mlle", "sra", "herr", "herrn"])
"""The word after one of these is a name, even in text without capitals."""

PERSONS = {
    LANGUAGES[code]: {word: person for person, words in enumerate(groups) for word in words.split()}
    for code, groups in {
        "en": (
            "i me my mine myself we us our ours ourselves",
            "you your yours yourself yourselves thou thee thy thine thyself ye u ur",
            "he him his himself she her hers herself they them their theirs themselves",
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
