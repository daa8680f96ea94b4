"""The words by which the columns of a market's table are known, in English and Chinese.

Each pattern is searched for in a name's words, as `name_words` gives them.
"""

import re

from fitline.io.batch import DAYS_IN_YEAR
from fitline.io.names import name_words

WEEK = 7  # days
MONTH = DAYS_IN_YEAR / 12

# Names of columns that count periods, and the days in one. A period of no named length is a week.
COUNTERS = {
    r"(fiscal |iso )?(week|wk)( no| num\w*| nbr| id| of year)?|周次?": WEEK,
    r"(fiscal )?month( no| num\w*| nbr| id| of year)?|月份?": MONTH,
    r"day( no| num\w*| id)?|天": 1,
    r"t|time|period( no| num\w*| id)?|期数?": WEEK,
}
YEAR = re.compile(r"(fiscal |iso )?(year|yr)( no| num\w*| nbr)?|fy|年[份度]?")
REGION = re.compile(
    r"\b(region|geo|market|dma|state|country|city|province|territory|area|store|shop|branch)"
    r"( (id|no|code|name))?$|地区|区域|城市|省|门店|市场"
)

# Whole names of media, by which a plain model's columns are known as spend.
MEDIUM = re.compile(
    r"^((paid|brand|online|digital|direct) )?(tv|television|radio|newspapers?|magazines?|print"
    r"|press|ooh|outdoor|billboards?|cinema|audio|podcasts?|video|web|online|digital|display"
    r"|search|sem|ppc|social( media)?|e? ?mail|affiliates?|influencers?|google|facebook|meta"
    r"|banners?|instagram|youtube|tiktok|wechat|weibo|douyin|baidu"
    r"|电视|广播|电台|报纸|杂志|户外|网络|视频|搜索|社交|信息流|抖音|微信|微博"
    r"|小红书|快手|百度|others?|其他|(channel|media|渠道) ?\d+)$"
)
PRICE = re.compile(r"\bprices?\b|价")
SPEND = re.compile(r"\b(spend\w*|costs?|budget|ads?|advert\w*)\b| s$|花?费用?|预算|投放|投入|广告")
# Worked out from spend.
DERIVED = re.compile(r"\b(totals?|sum|all|overall|ro[ia]s?|profits?|per|cp[acm])\b|合计|总|利润")
# What spend buys.
EXPOSURE = re.compile(
    r"\b(imps?|impr\w*|clicks?|views?|[gt]rps?|reach|spots|opens|sends|engagements?|likes)\b"
    r"|曝光|点击|展现|展示|播放|触达"
)
RIVAL = re.compile(r"\bcompet|竞品|竞争|对手")
# What spend brings about in the end, as it does the target.
OUTCOME = re.compile(
    r"\b(orders?|units|volume|transactions?|conversions?|purchases?|visit\w*|sessions?|traffic"
    r"|users|leads?|sign ?ups?|installs?|customers?|profit\w*|margin|ro[ia]s?|cp[ao]|revenue"
    r"|sales|gmv|cogs)\b|订单|销量|销售|转化|访问|访客|流量|利润|毛利|线索|营收|收入"
)
# What moves the target from outside, and may move spend too.
OUTSIDE = re.compile(
    r"\b(price|promo\w*|discounts?|markdown|temp\w*|rain\w*|weather|holidays?|events?|compet\w*"
    r"|rival|demand|market|category|industry|index|trends?|quer\w+|gqv|searches|interest"
    r"|search volume|organic|season\w*|stores"
    r"|distribution|population|income|cpi|gdp|unemployment|sentiment|control|lag\w*|prev\w*|last)\b"
    r"|价|促销|折扣|温|天气|节|竞|对手|需求|行业|指数|自然|门店|人口|搜索量|热度"
)
# Channels that are billed when someone already wants to buy.
FOLLOWS_DEMAND = re.compile(
    r"^(?!.*\bnon ?brand)(?=.*\bbrand).*(search|\b(sem|ppc|keywords?)\b)"
    r"|\b(re ?targeting|re ?marketing|affiliates?|cashback)\b"
    r"|(?<!非)品牌(词|搜索|专区)|重定向|再营销|联盟|淘客|返利"
)
# What measures how many do.
DEMAND = re.compile(
    r"\b(demand|quer\w+|gqv|searches|search volume|interest)\b(?! rate)|需求|搜索量|热度"
)

# The columns of a table of spend in long form.
CHANNEL = re.compile(r"\b(channels?|platforms?|media|medium|source|network)\b|渠道|媒体|平台")
AMOUNT = re.compile(rf"{SPEND.pattern}|\b(amount|spent)\b|金额|消耗")


def says(name: str, words: re.Pattern[str]) -> bool:
    """Whether a column's name holds one of these words."""
    return bool(words.search(name_words(name)))


def is_exposure(name: str) -> bool:
    """Whether a name is that of what spend buys, as `tv_grps` is and `cost_of_clicks` is not."""
    return says(name, EXPOSURE) and not says(name, SPEND)


def counted_days(name: str) -> float | None:
    """The days in one of the periods that a column of this name counts, if it counts any."""
    words = name_words(name)
    return next((days for hint, days in COUNTERS.items() if re.fullmatch(hint, words)), None)
