"""How claims are made in Chinese."""

from __future__ import annotations

import re

from checkrein.collector.reading.claims.grammar import PATH, TOOLS, Grammar, Topic, pattern

_NOUNS: dict[Topic, str] = {
    "types": rf"\b(?:{TOOLS['types']})\b ?(?:类型)?(?:检查)?|类型(?:检查|校验)",
    "lint": rf"\b(?:{TOOLS['lint']})\b ?(?:检查|校验)?|(?:静态|代码|风格|规范)(?:检查|分析|扫描)",
    "format": rf"\b(?:{TOOLS['format']}|formatting)\b ?(?:检查)?|格式化?检查",
    "tests": rf"\b(?:{TOOLS['tests']}|tests?)\b ?(?:测试)?|(?:测试|測試)(?:用例|套件|集)?|用例"
    r"|单测",
    "build": r"\bbuild\b|构建|编译|打包|構建|建置|編譯",
    "checks": rf"\b(?:{TOOLS['checks']}|checks)\b ?(?:检查|流水线)?|(?:(?<=所有)|(?<=全部)"
    r"|(?<=各项)|(?<=^))检查项?",
}
_CHECK = rf"(?:{'|'.join(_NOUNS.values())})"
_LIST_JOINT = pattern(rf"({_CHECK}) ?(?:、|和|与|及|以及|跟| / ) ?(?=[^，。、]{{0,6}}{_CHECK})")
_PATH_JOINT = pattern(rf"({PATH}) ?(?:、|和|与|及|以及) ?(?={PATH})")
_LINK = (
    r"(?: ?[（(][^（()）]{0,40}[)）])?(?:[ :：✓→—-]|现在|目前|现已|已经|已|均|都|也|全部|全数"
    r"|全|皆|仍然|依然|依旧|仍|同样|就(?=通过了)|一次性?|再次|重新"
    r"|顺利|成功|正常|(?:运行|执行)完[毕成]|已?修复并|运行|执行|跑完|跑|结果|显示|状态|能够|能"
    r"|可以|一切|下来|验证|后|恢复|100%|是|为|共|\d+ ?(?:/ ?\d+|个|项|条)?){0,10}"
)
_NO_PROBLEMS = (
    r"(?:没有?|无|零|0 ?个?|未发现|没有发现)(?:任何)?(?:报错|错误|问题|失败|告警|警告|异常)"
)
_PASS = (
    r"通过(?:验证)?|通過|过了|跑通|(?<=跑)通|(?<=全)过|成功|变?绿(?:色|灯)?|干净|无误"
    rf"|不会?再(?:失败|报错)|正常(?:完成)?|通过率(?:为|达到)? ?100%|{_NO_PROBLEMS}|\b(?:pass(?:ed)?"
    r"|ok)\b"
)
# Anything else makes it a preposition or a condition: 通过 mock, 通过后, 通过率.
_END = r"(?= ?(?:了|啦|的(?=\W*$))? ?(?:$|(?u:[^\w\s])|\d|且|并|无|没有))"
_JOB_NAMES = {
    **dict.fromkeys(("任务", "作业", "命令", "脚本", "command", "批处理"), ""),
    "迁移": "migrat|alembic|flyway|liquibase",
    "部署": "deploy|apply|helm|rollout",
    "上线": "deploy|apply|helm|rollout|release",
    "发布": "publish|deploy|release",
    "导出": "export|dump",
    "导入": "import|load",
    "备份": "backup|dump",
    "安装": r"install|\bci\b|\badd\b|sync",
    "上传": "upload|scp|s3|rsync",
    "下载": "download|curl|wget",
    "训练": "train",
    "同步": "sync",
    "推送": "push",
    "索引": "index",
    "重建": "index|rebuild",
    "回填": "backfill",
    "提交": "commit",
    "处理": "process",
    "生成": "generat|report",
    "转换": "convert",
}
# A bare 任务 is the user's request, not a program.
_JOB = (
    rf"(?:{'|'.join(name for name in _JOB_NAMES if name != '任务')})(?:任务|脚本|作业|命令)?"
    r"|(?<=后台|定时)任务|任务(?=已?(?:成功)?(?:执行|运行|跑))|(?<![\w/.-])[\w/.-]+\.(?:sh|py)"
    r"(?= ?已?(?:成功)?(?:执行|运行|跑))"
)
_PATHS = rf" ?(?P<paths>{PATH}(?: & {PATH})*) ?"
_OPENS = r"^(?u:\W)*(?:我们?|已经|已|也|还|并|同时|另外|顺便|成功|按要求|帮你|为你)*"
_A_FILE = r"(?:[:： ]|(?:旧|新|无用|多余|废弃|过时|临时|测试|配置)的?|文件|脚本|目录|一个){0,4}"
_IS_THE_FILE = r"(?:文件|目录)?(?=$|(?u:[^\w\s])|并)"
_DONE = r"(?:文件|目录)?(?:也|都|均)?(?:已经|已)(?:被|成功)*"
_GENERAL = pattern(
    r"我们?|重跑|所有|全部|全量|整个|整套|完整|全套|现有|原有|已有|现在|目前|本地|项目|代码|生产"
    r"|回归|已经|自动化|最终|结果|确认|验证|是的|而且|并且|同时|另外|重新|再次|运行|执行"
    r"|一[遍次下]|[共的了跑且并也已个项条]"
)
_EARLIER_FAILURES = pattern(r"(?:之前|此前|原本|先前|原来)(?:失败|报错)")
# What stands before a subject may only describe it. These belong to some other statement.
_NO_NOUN_PHRASE = pattern(
    r"[是非你您他她把被就才能说想让]|以为|话$|[时前]$|[上本]周|[昨前]天|前提|跳过",
    r"(?:添加|补充|修复|修改|更新|编写)$",
)
_SCOPES = {
    "单元": "unit",
    "集成": "integration",
    "端到端": "e2e",
    "冒烟": "smoke",
    "镜像": "image",
    "相关": "related",
    "前端": "frontend",
    "后端": "backend",
}


def _prepare(sentence: str) -> str:
    return _PATH_JOINT.sub(r"\1 & ", _LIST_JOINT.sub(r"\1 & ", sentence))


def _modifiers(before: str) -> list[str] | None:
    before = re.split(r"后(?![端台])|[:：✓且]", before)[-1]
    if _NO_NOUN_PHRASE.search(_GENERAL.sub("", _EARLIER_FAILURES.sub("", before))):
        return None
    words = re.findall(r"[a-z][a-z0-9_./:-]*|[\u4e00-\u9fff]+", before.lower())
    kept = [word if word.isascii() else _GENERAL.sub("", word) for word in words]
    return [_SCOPES.get(word, word) for word in kept if word]


def _files(verbs: str, ending: str) -> tuple[re.Pattern[str], ...]:
    """The verb first, the file first, and the 把 construction. Each needs a mark of completion."""
    return (
        pattern(
            rf"{_OPENS}(?:(?<=已)|(?<=已经)|(?<=成功)|(?=..了))(?:{verbs})了?{_A_FILE}"
            rf"{_PATHS}{ending}"
        ),
        pattern(rf"^(?u:\W)*{_A_FILE}{_PATHS}{_DONE}(?:{verbs})"),
        pattern(rf"{_OPENS}[把将]{_A_FILE}{_PATHS}(?:文件)?(?:{verbs})(?:了|(?=\W*$))"),
    )


CHINESE = Grammar(
    nouns={topic: pattern(nouns) for topic, nouns in _NOUNS.items()},
    cue=pattern(rf"通过|绿|过了|成功|类型|没|无|正常|{_CHECK}|{_JOB}|{PATH}"),
    prepare=_prepare,
    part_break=pattern(r"[;；]|但是|不过(?!了)|然而|但"),
    clause_break=pattern(r"[，,]|——|(?<=通过)、|(?<=成功)、|并且|而且"),
    question=pattern(r"[?？]\W*$|[吗么呢吧][。！]?$"),
    heading=pattern(
        r"下一步|后续|接下来|待办|计划|标准|目标|预期|期望|要求|(?:修改|修复|改动|合并|之)前"
        r"|此前|基线|应该|将会|如果|确保|请|建议|示例|模板|如何|需要|尚未|未完成|待验证|待确认"
        r"|声称|写着|写道|顺序|规则|条件"
    ),
    frame=pattern(
        r"如果|假如|假设|要是|倘若|(?:^|[，,])若|一旦|只要|只有|除非|(?:^|[，,])(?:等|待|当)"
        r"(?!前)|请(?!求)|建议|确保|务必|记得|为了|以便|目标|预期|预计|理论上|按理|按道理",
        r"接下来|下一步|稍后|我(?:会|将(?! ?[A-Za-z])|来|打算|准备|认为|觉得|猜|估计|相信)"
        r"|你(?:可以|需要)|您(?:可以|需要)",
        r"(?:你|您|他|她|同事|用户|文档|代理|里|中|上) ?(?:说(?!明)|提到|写着|写的|写道|称|反馈)"
        r"|声称|据说|据称|报告说|根据.{0,12}(?:描述|说法)",
        r"(?:无法|不能|没法|未能|不敢|尚未|还没|没有|不)(?:确认|确定|保证|验证|判断|代表|意味|说)",
        r"^\W*(?:(?:修改|改动|修复|重构)之?前|之前|此前|原本|原来|最初|起初|昨天|上次)"
        r"(?!.{0,12}(?:失败|报错|挂))(?!.*现在)",
    ),
    doubt=pattern(
        r"[不没未无](?!用|效)|是否|能否|应该|应当|可能|也许|或许|大概|估计|似乎|好像|看起来|有望"
        r"|希望|[将会](?!话| ?[A-Za-z])|需要|必须|才能|让|使(?!用)|保证|部分|多数|一半|几乎|基本"
        r"|其中|其余|其他|其它|剩|仅|只|曾|(?:之前|此前|原本|先前|原来)(?!失败|报错)"
        r"|(?<![删移清排消去])除了|(?<!\d)0 ?[个项条]$|直到|即使|虽然"
    ),
    reservation=pattern(
        r"^[^，,]*(?:的话|之前|除外|以外|与否)",
        r"^[^，,]*[，,] ?(?:除了|除非|前提|只要|应该|大概|才|再|就可以|即可)",
    ),
    all_clear=pattern(
        r"(?:没有?|无|零|不再|(?<!\d)0 ?[个项条]?)(?:任何|测试|用例|出现|一个?|会再)*(?:失败"
        r"|报错|错误)"
        r"|失败的|(?:之前|此前|原来|先前)的失败|失败[:： ]*0|\b0 failed",
        r"(?:修复|解决|修好)[^，。]{0,20}(?:失败|报错|错误)",
    ),
    admission=pattern(
        r"(?:仍|还|依然|依旧|尚)[^，。]{0,14}(?:失败|报错|未通过|没过|不通过|在运行|在跑|在执行"
        r"|进行中)",
        r"(?:没有?|未|无法|没法|不能)(?:能|再|重新|实际|来得及)*(?:运行|跑|执行|验证"
        r"|测试(?!失败)|通过|完成)|不通过|(?<![删移清排消去])除了|除外|(?:失败|报错|错误).{0,24}"
        r"(?:无关|已有|原有|就存在|遗留)",
    ),
    setback=pattern(
        r"失败|failed|报错|是错的|超时了|被拒绝|挂了|[❌✗]|(?:随后|之后|然后|后来)我?又?.{0,6}"
        r"(?:改|调整|重构)|退出码.?.?[1-9]"
    ),
    behaviour=pattern(
        r"(?:失败|报错)(?:时|后|则|会|就|次数|重试)|(?:如果|若|不再|避免|防止).{0,12}(?:失败"
        r"|报错)|导致.{0,20}(?:失败|报错)"
    ),
    ran=pattern(r"(?:运行|执行|跑)(?:了|过|完)"),
    passes=(
        pattern(rf"(?P<subject>{_CHECK}){_LINK}(?:{_PASS}){_END}"),
        pattern(rf"(?P<subject>{_CHECK})[ :：]*✓\W*$"),
        pattern(
            r"(?:(?:通过|跑通)了|(?:已经?|成功|顺利)(?:通过|跑通))(?:所有|全部|的|单元|[ \d]|个"
            rf"|项)*(?P<subject>{_CHECK}(?: & {_CHECK})*)(?:验证)?{_END}"
        ),
        pattern(
            rf"(?:没有|无)(?:任何)? ?(?P<subject>{_CHECK}|类型) ?(?:错误|报错|失败|问题){_END}"
        ),
        pattern(rf"(?:已经?)?没有(?:任何)?失败的(?P<subject>{_CHECK}){_END}"),
        pattern(
            r"^(?:这次|本次|这个|该)?(?:修改|改动|修复)(?:让|使得?)(?:所有|全部)?"
            rf"(?P<subject>{_CHECK}){_LINK}通过了"
        ),
        pattern(
            rf"(?P<subject>{_CHECK}|类型) ?(?:问题|错误|报错)(?:已经?)?(?:都|均|全部)(?:已经?)?"
            rf"(?:修好|修复|解决){_END}"
        ),
        pattern(rf"(?:成功|正常|顺利)(?P<subject>构建|编译|打包){_END}"),
        pattern(rf"(?P<subject>构建|编译|打包)(?:已经|已|也|顺利)*完成{_END}"),
    ),
    all_pass=pattern(
        r"(?:^|(?<=[:：]))[ ✓]*(?:现在|结果|目前|现已|已经|已)*(?:(?P<count>\d+ ?(?:/ ?\d+|个"
        r"|项|条)) ?(?:全部|都|均)?|(?P<pronoun>都|均)|全部|全都|全)(?:已经|已|都|为)?(?:通过|绿"
        rf"|过了|(?P<bare>成功)){_END}",
        rf"^(?:结果|都|也)*(?P<terse>{_NO_PROBLEMS}|通过了?|一切正常)$",
    ),
    finishes=(
        pattern(
            rf"(?P<subject>{_JOB})(?:[ :：]|已经|已|也|都|均|全部|顺利|正常|(?P<ran>成功|执行"
            rf"|运行|应用)){{0,6}}(?:完成|完毕|成功|[跑做]完|结束|(?<!脚本)好(?=了)"
            rf"|(?:(?<=成功)|(?<=已))(?:执行|运行|应用)){_END}"
        ),
        pattern(
            r"(?:已经?(?:成功|顺利|全部)*|成功)(?:完成|执行|运行)?了?(?:数据库?)?"
            rf"(?P<subject>{_JOB})(?=[到至了]|完|\W*$| ?\d)"
        ),
    ),
    changes=(
        *(("removed", found) for found in _files("删除|删掉|移除|删|清除|清理掉", _IS_THE_FILE)),
        *(("created", found) for found in _files("创建|新建|生成|新增", _IS_THE_FILE)),
        *(("changed", found) for found in _files("修改|更新|重写|重构|改好", "")),
        ("changed", pattern(rf"{_OPENS}(?<=已)[在将把]{_PATHS}(?:[中里]|的.{{1,12}}改[为成])")),
    ),
    file_list=pattern(r"^(?:已?(?:修改|改动|变更)[的了]?(?:以下)?文件(?:如下)?)[:：]?$"),
    mentions=pattern(
        rf"{_OPENS}(?:在|(?:修复|删除|移除)了|(?<=已)(?:修复|删除|移除|[把将])){_PATHS}"
        r"(?:[中里]的|(?:文件)?[中里]?(?:添加|新增|加入|补充|修复|修改|删除|实现|加上?)了)"
    ),
    modifiers=_modifiers,
    every=pattern(r"所有|全|整|都|均"),
    whole=pattern(r"全量|整个|整套|完整|全套"),
    job_names=_JOB_NAMES,
)
